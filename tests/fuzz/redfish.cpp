// A BMC's replies, to all that Nimbus asks of one.
#include "base/json.h"
#include "base/text.h"
#include "base/x509.h"
#include "redfish/bmc.h"
#include "target.h"

namespace nimbus::fuzz {
namespace {

constexpr std::string_view bmc_url = "https://bmc";

// Enough to reach each limit would make every input slow.
constexpr int max_requests = 200;

void ask_everything(const std::function<http::Response(const std::string& path)>& reply_for) {
  int requests = 0;
  redfish::Bmc bmc({std::string(bmc_url)}, {}, [&](const http::Request& request) {
    const std::string path = request.url.substr(bmc_url.size());
    require(request.url.starts_with(bmc_url) && path.starts_with('/') && path == one_line(path),
            "the password goes only to its own BMC");
    if (++requests > max_requests) fail(ErrorKind::unanswered, "it has gone away");
    return reply_for(path);
  });
  namespace setting = redfish::setting;
  const redfish::Facts settings{
      {setting::secure_boot, "Enabled"}, {setting::mode, "NicMode"}, {"Name", "7"}};
  static const std::string certificate = x509::self_signed(x509::new_key(), "a", "192.0.2.1");
  for (const auto& job : std::initializer_list<std::function<void()>>{
           [&] { bmc.inventory(); }, [&] { bmc.ensure_power(false); },
           [&] { bmc.boot_from_network({Mac{{2}}}); }, [&] { bmc.identity(); },
           [&] { bmc.pull_firmware("https://server/image"); }, [&] { bmc.configure(settings); },
           [&] { bmc.stage_dpu_wipe(); }, [&] { bmc.task(bmc.push_firmware("BMC", "file")); },
           [&] { bmc.pull_bundle("https://server/bundle", certificate); },
           [&] {
             for (const redfish::Drive& drive : bmc.drives()) bmc.erase(drive);
           },
           [&] { bmc.task_paths(); }, [&] { bmc.last_restart(); }, [&] { bmc.restart(); },
           [&] { bmc.lock(); }, [&] { bmc.set_uefi_password("new"); },
           [&] { bmc.set_password(bmc.password()); }})
    is_accepted(job);
}

// The input maps paths to replies, whose "!status" and "!location" stand for those parts of HTTP.
void run_tree(ByteView input) {
  std::map<std::string, http::Response> replies;
  const auto read = [&] {
    for (const auto& [path, reply] : Field::parse_json(as_text(input)).members())
      replies[path] = {reply["!status"].value_or(200),
                       serialise(reply.json()),
                       {{"location", reply["!location"].text_or_empty()}}};
  };
  if (!is_accepted(read)) return;
  ask_everything([&](const std::string& path) {
    return replies.contains(path) ? replies.at(path) : http::Response{404};
  });
}

// One status and one body, which need not be JSON, are the reply to everything.
void run_body(ByteView input) {
  Reader in(input);
  const http::Response reply{in.u16(), as_text(in.rest())};
  ask_everything([&](const std::string&) { return reply; });
}

std::vector<Bytes> tree_seeds() {
  return {json_bytes(yaml_as_json(source_file("tests/fuzz/seeds/bmc.yaml")))};
}

std::vector<Bytes> body_seeds() {
  return {Writer().u16(200).bytes(as_bytes(R"({"Systems": {"@odata.id": "/a"}})")).take(),
          Writer().u16(400).bytes(as_bytes(R"({"error": {"message": "no"}})")).take()};
}

}  // namespace

Target redfish_target() { return {{run_tree, tree_seeds, true}, {run_body, body_seeds}}; }

}  // namespace nimbus::fuzz
