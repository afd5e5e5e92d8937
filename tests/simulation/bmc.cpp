// The half of Server that speaks Redfish.
#include "base/crypto.h"
#include "redfish/session.h"
#include "server.h"

namespace nimbus::simulation {
namespace {

const Json& fixed_resources() {
  static const Json all = Json::parse(R"({
    "/redfish/v1": {"Systems": {"@odata.id": "/systems"}, "UpdateService": {"@odata.id": "/updates"},
                    "AccountService": {"@odata.id": "/account-service"}},
    "/account-service": {"Accounts": {"@odata.id": "/accounts"}},
    "/accounts": {"Members": [{"@odata.id": "/account"}]},
    "/account": {"UserName": "root"},
    "/systems": {"Members": [{"@odata.id": "/system"}]},
    "/system": {
      "@odata.id": "/system", "Model": "H100", "SerialNumber": "1", "Bios": {"@odata.id": "/bios"},
      "SecureBoot": {"@odata.id": "/secure-boot"}, "Links": {"ManagedBy": [{"@odata.id": "/manager"}]},
      "Actions": {"#ComputerSystem.Reset": {"target": "/reset"}}},
    "/secure-boot": {"SecureBootCurrentBoot": "Enabled", "SecureBootEnable": true},
    "/bios": {"Attributes": {"HostPrivilegeLevel": "Restricted"}},
    "/nvidia": {"Mode": "DpuMode", "HostRshim": "Disabled"},
    "/manager": {"Oem": {"OpenBmc": {"Certificates": {"@odata.id": "/certificates"}}}},
    "/storage": {"Members": [{"@odata.id": "/controller"}]},
    "/controller": {"Drives": [{"@odata.id": "/drive"}]},
    "/drive": {"SerialNumber": "2"},
    "/updates": {
      "FirmwareInventory": {"@odata.id": "/firmware"},
      "Actions": {"#UpdateService.SimpleUpdate": {"target": "/install"}}},
    "/firmware": {"Members": [{"@odata.id": "/os"}]},
    "/os": {"Id": "DPU_OS", "Version": "1"}})");
  return all;
}

}  // namespace

Json Server::resource(bool of_dpu, const std::string& path) const {
  Json found = fixed_resources().value(path, Json());
  if (path != "/system") return found;
  found["PowerState"] = (of_dpu ? is_dpu_on_ : is_host_on) ? "On" : "Off";
  if (of_dpu)
    found["Oem"]["Nvidia"]["@odata.id"] = "/nvidia";
  else
    found["Storage"]["@odata.id"] = "/storage";
  return found;
}

http::Response Server::answer(bool of_dpu, const http::Request& request) {
  if (are_bmcs_hung) return {};
  const std::string path = request.url.substr(request.url.find('/', std::size("https://")));
  const std::string basic = "Basic " + to_base64("root:" + passwords_.at(of_dpu ? 1 : 0));
  if (path != redfish::root_path && value_in(request.headers, "Authorization") != basic)
    return {401};
  if (request.method == "GET") {
    const Json found = resource(of_dpu, path);
    return {found.is_null() ? 404 : 200, serialise(found)};
  }
  act(of_dpu, path, Json::parse(request.body));
  wake();
  return {204};
}

void Server::act(bool of_dpu, const std::string& path, const Json& body) {
  if (path == "/account") passwords_.at(of_dpu ? 1 : 0) = body["Password"];
  if (path == "/install") install_bundle(body["ImageURI"]);
  if (path != "/reset") return;
  if (of_dpu) {
    ++dpu_starts_;
  } else if (body["ResetType"] == "ForceRestart") {
    stop_host();
    has_given_up_ = false;
  } else {
    switch_power(body["ResetType"] == "On");
  }
}

// The bundle's config has the DPU's name and its user, in base64.
void Server::install_bundle(const std::string& url) {
  const std::string config = around_.bundles.answer({.path = url.substr(url.find('/'))}).body;
  const auto lines = split(config, '\n');
  const auto names_user = [](const std::string& line) { return line.ends_with("/user"); };
  user_ = from_base64(split(trim(*std::ranges::find_if(lines, names_user)), ' ').at(1)).value();
  enrolment_ = user_.substr(user_.size() - 6);
  ++dpu_starts_;
}

}  // namespace nimbus::simulation
