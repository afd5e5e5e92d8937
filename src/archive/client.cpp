#include <fcntl.h>

#include "archive/archive.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/client.h"

namespace nimbus::archive {

std::string Client::call(const kube::Request& request) const {
  const kube::Response reply = send_(request);
  if (!reply.succeeded())
    fail(kube::error_kind_of(reply.status), "the cluster's archive says: {}",
         excerpt(reply.body, 500));
  return reply.body;
}

std::vector<std::string> Client::list(const std::string& series) const {
  return Field::parse_json(call({.path = "/" + series})).list<std::string>();
}

void Client::read_audit_log(WallTime since,
                            const std::function<void(std::string_view)>& on_event) const {
  const auto on_line = [&](std::string_view line) {
    // One that a crash has cut short was sent again.
    const Json event = Json::parse(line, nullptr, false);
    if (event.is_object() && parse_timestamp(event.value("stageTimestamp", "")) >= since)
      on_event(line);
    return true;
  };
  const std::vector<std::string> segments = list("audit");
  for (size_t at = 0; at < segments.size(); ++at)
    if (at + 1 == segments.size() || segments[at + 1] >= name_for(since))
      ignoring(ErrorKind::not_found, [&] {  // It has made room since it was listed.
        call({.path = "/audit/" + segments[at], .timeout = 10min, .on_line = on_line});
      });
}

void Client::add_to_audit_log(const std::string& lines) const {
  call({.method = "POST", .path = "/audit", .body = lines, .content_type = "application/jsonl"});
}

std::string Client::take_snapshot() const {
  return call({.method = "POST", .path = "/snapshots", .body = "{}", .timeout = 10min});
}

void Client::fetch_snapshot(const std::string& name, const std::string& path) const {
  const Fd file(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                        "write {}", path));
  call({.path = "/snapshots/" + name, .timeout = 30min, .on_data = [&](std::string_view piece) {
          write_all(file.get(), piece, path);
          return true;
        }});
}

}  // namespace nimbus::archive
