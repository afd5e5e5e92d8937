// Takes snapshots through etcd's JSON gateway, which spares us a client of gRPC.
#include "archive/archive.h"
#include "base/crypto.h"
#include "base/field.h"
#include "base/text.h"
#include "http/lines.h"

namespace nimbus::archive {
namespace {

void read_snapshot(const std::string& url, const std::string& secrets,
                   const std::function<void(std::string_view)>& on_piece) {
  const auto on_line = [&](std::string_view line) {
    const Field message = Field::parse_json(line);
    if (!message["result"]) fail("{}", excerpt(line, 300));
    on_piece(from_base64(message["result"]["blob"].text_or_empty()).value_or(""));
    return true;
  };
  const auto call = [&](const char* path, const char* body, Duration timeout,
                        std::function<bool(std::string_view)> on_data) {
    const http::Response reply =
        http::Client()({.method = "POST",
                        .url = url + path,
                        .body = body,
                        .tls = {.authority_pem = read_file(secrets + "/etcd-ca.crt"),
                                .certificate_pem = read_file(secrets + "/etcd-client.crt"),
                                .key_pem = read_file(secrets + "/etcd-client.key")},
                        .use_proxy = false,
                        .timeout = timeout,
                        .on_data = std::move(on_data)});
    if (!reply.succeeded()) fail("{}", excerpt(reply.body, 300));
  };
  // A member answers a read only once it has every acknowledged write. One that is cut off from
  // the others would give an old snapshot.
  call("/v3/kv/range", R"({"key": "AA=="})", 10s, {});
  call("/v3/maintenance/snapshot", "{}", 10min, http::LineSplitter(on_line));
}

}  // namespace

std::string take_snapshot(const Serving& serving, Snapshots& snapshots) {
  std::string problem;
  for (const std::string& url : serving.etcd_urls) {
    try {
      return snapshots.take(
          [&](const auto& on_piece) { read_snapshot(url, serving.secrets, on_piece); },
          WallClock::now());
    } catch (const Failure& failure) {
      problem = failure.what();
    }
  }
  fail("no member of etcd gives a snapshot: {}", problem);
}

}  // namespace nimbus::archive
