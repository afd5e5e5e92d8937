// Dell's iDRAC 9.
#include "base/json.h"
#include "redfish/vendor.h"

namespace nimbus::redfish {
namespace {

// Its ids hold the version, as in Installed-159-1.8.2__BIOS.Setup.1-1. It lists earlier ones too.
std::string installed_component(const std::string& id) {
  const size_t split_at = id.find("__");
  if (split_at == std::string::npos) return id;
  return id.starts_with("Installed-") ? id.substr(split_at + 2) : "";
}

// With Immediate, it would restart the host by itself.
std::string dell_parameters(const Field& component) {
  const bool is_its_own = component["Id"].text().find("__iDRAC") != std::string::npos;
  return serialise({{"Targets", Json::array()},
                    {"@Redfish.OperationApplyTime", is_its_own ? "Immediate" : "OnReset"}});
}

bool is_scheduled(const Field& task) {
  return task["Oem"]["Dell"]["JobState"].text_or_empty() == "Scheduled";
}

// Its boot entries are numbered devices, which BIOS attributes tie to NICs.
bool choose_pxe_device(Session& session, const Field& system, const Macs& macs) {
  std::map<std::string, std::string> macs_by_nic;
  for (const Field& nic : session.members(system["EthernetInterfaces"]))
    macs_by_nic[nic["Id"].text()] = nic["MACAddress"].text_or_empty();
  std::vector<std::string> nics;
  for (const auto& [nic, mac] : macs_by_nic) nics.push_back(nic);
  if (!move_to_front(nics, macs, macs_by_nic)) return false;

  const Field bios = session.follow(system["Bios"]);
  Json attributes = Json::object();
  const Field pending = session.find(settings_path(bios));
  for (const auto& [name, value] :
       {std::pair("PxeDev1EnDis", std::string("Enabled")), {"PxeDev1Interface", nics.front()}})
    if (pending["Attributes"][name].value_or(bios["Attributes"][name].text_or_empty()) != value)
      attributes[name] = value;
  // Without an apply time it makes no job, and they stay pending for ever.
  if (!attributes.empty())
    session.patch(
        settings_path(bios),
        {{"Attributes", attributes}, {"@Redfish.SettingsApplyTime", {{"ApplyTime", "OnReset"}}}});
  return true;
}

// The first of its sets of attributes is the iDRAC's own. Older firmware has that at Attributes.
Locks dell_locks(Session& session, const Field& /*system*/, const Field& manager) {
  const auto sets = manager["Links"]["Oem"]["Dell"]["DellAttributes"].items();
  Field own = session.follow(sets.empty() ? Field::owning({}) : sets.front());
  if (!own) own = session.find(path_of(manager) + "/Attributes");
  return {{"the USB network", own, "/Attributes/OS-BMC.1.AdminState", R"("Disabled")"},
          {"local RACADM", own, "/Attributes/Racadm.1.Enable", R"("Disabled")"},
          {"system lockdown", own, "/Attributes/Lockdown.1.SystemLockdown", R"("Enabled")",
           R"("Disabled")"}};
}

void schedule_bios_job(Session& session, const Field& bios, const Field& manager) {
  session.post(path_of(manager) + "/Oem/Dell/Jobs", {{"TargetSettingsURI", settings_path(bios)}});
}

}  // namespace

constinit const Vendor dell{
    .name = "Dell",
    .component_of = installed_component,
    .update_parameters = dell_parameters,
    .awaits_restart = is_scheduled,
    .put_nics_first = choose_pxe_device,
    .locks = dell_locks,
    .uefi_password = "SetupPassword",
    .apply_uefi_password = schedule_bios_job,
};

}  // namespace nimbus::redfish
