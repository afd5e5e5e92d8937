// The half of Bmc that changes things.
#include "redfish/bmc.h"

#include "base/text.h"
#include "base/x509.h"

#include "base/json.h"

namespace nimbus::redfish {
namespace {

std::string target_of(const Field& resource, const std::string& action) {
  const Field target = resource["Actions"]["#" + action]["target"];
  if (!target) fail(ErrorKind::refused, "the BMC offers no action {}", action);
  return target.text();
}

// Some resources are changed through a twin that holds what is pending.
std::string settings_path(const Field& resource) {
  const std::string twin = path_of(resource["@Redfish.Settings"]["SettingsObject"]);
  return twin.empty() ? path_of(resource) : twin;
}

}  // namespace

bool Bmc::ensure_power(bool on) {
  const Field found = system();
  const std::string state = found["PowerState"].text_or_empty();
  if (state == (on ? "On" : "Off")) return true;
  if (state == "PoweringOff" || (on && state == "PoweringOn")) return false;
  // A paused DPU takes no On.
  const char* type = on && state == "Off" ? "On" : "ForceOff";
  try {
    session_.post(target_of(found, "ComputerSystem.Reset"), {{"ResetType", type}});
  } catch (const Failure&) {
    if (session_.last_status() != 409) throw;  // It got there first.
  }
  return false;
}

void Bmc::boot_from_network() {
  const Field found = system();
  const Json boot{{"BootSourceOverrideTarget", "Pxe"},
                  {"BootSourceOverrideEnabled", "Continuous"},
                  {"BootSourceOverrideMode", "UEFI"}};
  for (const auto& [key, value] : boot.items())
    if (found["Boot"][key].text_or_empty() != value.get<std::string>())
      return session_.patch(settings_path(found), {{"Boot", boot}});
}

void Bmc::stage_attributes(const Field& system, const Facts& wanted) {
  const Field bios = bios_of(system);
  Json attributes;
  Facts unknown = wanted;
  for (const auto& [name, now] : bios["Attributes"].members()) {
    const auto value = unknown.extract(attribute_name(name));
    if (!value) continue;
    const Json typed = Json::parse(value.mapped(), nullptr, false);
    const bool is_text = !now || now.json().is_string() || typed.is_discarded();
    attributes[name] = is_text ? Json(value.mapped()) : typed;
  }
  if (bios && !unknown.empty())
    fail(ErrorKind::refused, "the BMC has no BIOS attribute {}", unknown.begin()->first);
  if (!attributes.is_null()) session_.patch(settings_path(bios), {{"Attributes", attributes}});
}

void Bmc::configure(const Facts& wanted) {
  const Field found = system();
  Inventory now;
  read_settings(found, now);
  Facts attributes;
  for (const auto& [name, value] : wanted) {
    if (now.staged[name] == value) continue;
    if (name == setting::secure_boot) {
      if (!found["SecureBoot"]) fail(ErrorKind::refused, "the BMC has no secure boot");
      session_.patch(path_of(found["SecureBoot"]), {{"SecureBootEnable", value == "Enabled"}});
    } else if (name == setting::mode || name == setting::host_rshim) {
      const Field nvidia = session_.follow(found["Oem"]["Nvidia"]);
      session_.post(target_of(nvidia, name + ".Set"), {{name, value}});
    } else {
      attributes[name] = value;
    }
  }
  if (!attributes.empty()) stage_attributes(found, attributes);
}

void Bmc::stage_dpu_wipe() {
  stage_attributes(system(), {{"EmmcWipe", "true"}, {"NvmeWipe", "true"}});
}

std::string Bmc::push_firmware(const std::string& file) {
  const Field target = session_.follow(root()["UpdateService"])["MultipartHttpPushUri"];
  if (!target) fail(ErrorKind::refused, "the BMC takes no multipart upload of firmware");
  return session_.upload(target.text(), {{"UpdateParameters", "application/json", "{}"},
                                         {"UpdateFile", "application/octet-stream", "", file}});
}

// The bundle goes in by RShim, which either the host or the BMC has.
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

std::string Bmc::pull_bundle(const std::string& url, const std::string& server_certificate) {
  trust(server_certificate);
  configure({{setting::host_rshim, "Disabled"}});
  if (const std::string oem = path_of(manager()["Oem"]["Nvidia"]); !oem.empty())
    session_.patch(oem, {{"BmcRShim", {{"BmcRShimEnabled", true}}}});
  const Field service = session_.follow(root()["UpdateService"]);
  // BlueField wants its URI with no scheme, and its target with no leading slash.
  const std::string inventory = path_of(service["FirmwareInventory"]);
  const std::string component = fmt::format("{}/{}", inventory, bundle_component).substr(1);
  return session_.post(target_of(service, "UpdateService.SimpleUpdate"),
                       {{"ImageURI", url.substr(url.find("://") + 3)},
                        {"TransferProtocol", "HTTPS"},
                        {"Targets", Json::array({component})}});
}

std::string Bmc::erase(const Drive& drive) {
  if (drive.erase_target.empty())
    fail(ErrorKind::refused, "the BMC offers no way to erase {}", drive.path);
  return session_.post(drive.erase_target, Json::object());
}

void Bmc::restart() {
  session_.post(target_of(manager(), "Manager.Reset"), {{"ResetType", "GracefulRestart"}});
}

}  // namespace nimbus::redfish
