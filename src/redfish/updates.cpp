// The part of Bmc that reads and installs firmware, and follows tasks.
#include "base/json.h"
#include "base/text.h"
#include "base/x509.h"
#include "redfish/bmc.h"

namespace nimbus::redfish {

Facts Bmc::firmware() {
  const Session::Reading reading(session_);
  Facts versions;
  for (const Field& item : session_.members(update_service()["FirmwareInventory"]))
    if (const std::string component = vendor().component_of(item["Id"].text()); !component.empty())
      versions[component] = excerpt(item["Version"].text_or_empty(), 200);
  return versions;
}

bool Bmc::takes_uploads() { return bool(update_service()["MultipartHttpPushUri"]); }

std::string Bmc::push_firmware(const std::string& component, const std::string& file) {
  const Field service = update_service();
  const Field target = service["MultipartHttpPushUri"];
  if (!target) fail(ErrorKind::refused, "the BMC takes no multipart upload of firmware");
  for (const Field& item : session_.members(service["FirmwareInventory"]))
    if (vendor().component_of(item["Id"].text()) == component)
      return session_.upload(target.text(), {{"UpdateParameters", "application/json",
                                              vendor().update_parameters(item)},
                                             {"UpdateFile", "application/octet-stream", "", file}});
  fail(ErrorKind::refused, "the BMC lists no component {}", component);
}

std::string Bmc::pull_firmware(const std::string& url) {
  const Field service = update_service();
  const std::string target = target_of(service, "UpdateService.SimpleUpdate");
  if (!session_.allows(service["Actions"]["#UpdateService.SimpleUpdate"], "TransferProtocol",
                       "HTTPS"))
    fail(ErrorKind::refused, "the BMC takes no upload of firmware, and cannot fetch it by HTTPS");
  return session_.post(target, {{"ImageURI", url}});
}

// In place of earlier ones of the same name, as the BMC has room for few and looks one up by that.
void Bmc::trust(const std::string& certificate) {
  const Field truststore = manager()["Oem"]["OpenBmc"]["Certificates"];
  if (path_of(truststore).empty())
    fail(ErrorKind::refused,
         "the BMC has no truststore, so it cannot fetch a bundle by HTTPS; update its firmware");
  for (const Field& known : session_.members(truststore)) {
    if (trim(known["CertificateString"].text_or_empty()) == trim(certificate)) return;
    if (known["Subject"]["CommonName"].text_or_empty() == x509::common_name_of(certificate))
      session_.remove(path_of(known));
  }
  session_.post(path_of(truststore),
                {{"CertificateString", certificate}, {"CertificateType", "PEM"}});
}

// The bundle goes in by RShim, which either the host or the BMC has.
std::string Bmc::pull_bundle(const std::string& url, const std::string& server_certificate) {
  trust(server_certificate);
  configure({{setting::host_rshim, "Disabled"}});
  if (const std::string oem = path_of(manager()["Oem"]["Nvidia"]); !oem.empty())
    session_.patch(oem, {{"BmcRShim", {{"BmcRShimEnabled", true}}}});
  const Field service = update_service();
  // BlueField wants its URI with no scheme, and its target with no leading slash.
  const std::string inventory = path_of(service["FirmwareInventory"]);
  const std::string component = fmt::format("{}/{}", inventory, bundle_component).substr(1);
  return session_.post(target_of(service, "UpdateService.SimpleUpdate"),
                       {{"ImageURI", url.substr(url.find("://") + 3)},
                        {"TransferProtocol", "HTTPS"},
                        {"Targets", Json::array({component})}});
}

std::vector<std::string> Bmc::task_paths() {
  return session_.member_paths(session_.follow(root()["Tasks"])["Tasks"]);
}

Task Bmc::task(const std::string& path) {
  const Field found = session_.find(path);
  if (!found) return {Task::State::unknown, "the BMC has forgotten the task"};
  const std::string state = found["TaskState"].text_or_empty();
  Task task{.message = state};
  if (const auto messages = found["Messages"].items(); !messages.empty())
    task.message = excerpt(messages.back()["Message"].value_or(state), 300);
  if (vendor().awaits_restart(found)) task.state = Task::State::awaits_restart;
  if (state == "Completed")
    task.state = found["TaskStatus"].text_or_empty() == "Critical" ? Task::State::failed
                                                                   : Task::State::completed;
  if (state == "Exception" || state == "Killed" || state == "Cancelled")
    task.state = Task::State::failed;
  return task;
}

}  // namespace nimbus::redfish
