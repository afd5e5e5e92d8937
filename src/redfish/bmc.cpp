// The part of Bmc that changes power and settings.
#include "redfish/bmc.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::redfish {

void Bmc::reset(const Field& resource, const char* action,
                std::initializer_list<const char*> types) {
  const std::string target = target_of(resource, action);
  const Field offer = resource["Actions"][std::string("#") + action];
  const auto type = std::ranges::find_if(
      types, [&](const char* one) { return session_.allows(offer, "ResetType", one); });
  if (type == types.end())
    fail(ErrorKind::refused, "the BMC's {} does not allow {}", action, join(types, " or "));
  session_.post(target, {{"ResetType", *type}});
}

bool Bmc::ensure_power(bool on) {
  const Field found = system();
  const std::string state = found["PowerState"].text_or_empty();
  if (state == (on ? "On" : "Off")) return true;
  if (state == "PoweringOff" || (on && state == "PoweringOn")) return false;
  try {
    if (on && state == "Off")
      reset(found, "ComputerSystem.Reset", {"On", "ForceOn"});
    else  // A paused DPU takes no On.
      reset(found, "ComputerSystem.Reset", {"ForceOff"});
  } catch (const Failure&) {
    if (session_.last_status() != 409) throw;  // It got there first.
  }
  return false;
}

void Bmc::restart_system() { reset(system(), "ComputerSystem.Reset", {"ForceRestart"}); }

bool Bmc::is_off() { return system()["PowerState"].text_or_empty() == "Off"; }

bool Bmc::boot_from_network(const Macs& macs) {
  const Session::Reading reading(session_);
  const Field found = system();
  const bool is_first = vendor().put_nics_first(session_, found, macs);
  if (!set_boot_override(session_, found, vendor().stages_boot_override) && !is_first)
    fail(ErrorKind::refused,
         "the BMC has no boot override to the network, and no boot entry for {}",
         join(macs, " or "));
  return is_first;
}

// Some BMCs reset all the key databases at once, and others one at a time. The platform key goes
// last, as the others cannot be written once it is there.
void Bmc::enrol_default_keys(const Field& secure_boot) {
  const Json defaults{{"ResetKeysType", "ResetAllKeysToDefault"}};
  if (secure_boot["Actions"]["#SecureBoot.ResetKeys"]) {
    session_.post(target_of(secure_boot, "SecureBoot.ResetKeys"), defaults);
    return;
  }
  std::map<std::string, std::string> targets;
  for (const Field& database : session_.members(secure_boot["SecureBootDatabases"]))
    if (const Field target = database["Actions"]["#SecureBootDatabase.ResetKeys"]["target"])
      targets[database["Id"].text()] = target.text();
  if (!targets.contains("PK") || !targets.contains("db"))
    fail(ErrorKind::refused,
         "secure boot has no keys, and the BMC cannot restore the default ones");
  for (const char* database : {"db", "dbx", "KEK", "PK"})
    if (targets.contains(database)) session_.post(targets.at(database), defaults);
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
  if (value_in(wanted, setting::secure_boot) == "Enabled")
    if (const Field secure_boot = session_.follow(found["SecureBoot"]);
        !has_secure_boot_keys(secure_boot))
      enrol_default_keys(secure_boot);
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

std::string Bmc::erase(const Drive& drive) {
  if (drive.erase_target.empty())
    fail(ErrorKind::refused, "the BMC offers no way to erase {}", drive.path);
  return session_.post(drive.erase_target, Json::object());
}

void Bmc::restart() { reset(manager(), "Manager.Reset", {"GracefulRestart", "ForceRestart"}); }

}  // namespace nimbus::redfish
