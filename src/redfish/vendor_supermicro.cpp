// Supermicro's BMCs, from the X12 boards on.
#include "base/json.h"
#include "redfish/vendor.h"

namespace nimbus::redfish {
namespace {

// It must be told what the image is for, and to keep the settings and certificate that we rely on.
std::string supermicro_parameters(const Field& component) {
  const std::vector<Field> related = component["RelatedItem"].items();
  const std::string id = component["Id"].text();
  Json parameters{{"Targets", Json::array({path_of(related.empty() ? component : related[0])})},
                  {"@Redfish.OperationApplyTime", "Immediate"}};
  if (id == "BIOS")
    for (const char* kept : {"PreserveME", "PreserveNVRAM", "PreserveSMBIOS"})
      parameters["Oem"]["Supermicro"][id][kept] = true;
  if (id == "BMC")
    for (const char* kept : {"PreserveCfg", "PreserveSdr", "PreserveSsl"})
      parameters["Oem"]["Supermicro"][id][kept] = true;
  return serialise(parameters);
}

// Some that have this order refuse a change to the standard one.
bool set_fixed_boot_order(Session& session, const Field& system, const Macs& macs) {
  const Field fixed = session.follow(system["Oem"]["Supermicro"]["FixedBootOrder"]);
  if (!fixed) return set_boot_order(session, system, macs);
  auto kinds = fixed["FixedBootOrder"].list<std::string>();
  auto nics = fixed["UEFINetwork"].list<std::string>();
  if (!move_to_front(nics, macs)) return false;
  const auto network = std::ranges::find_if(
      kinds, [](const std::string& kind) { return kind.starts_with("UEFI Network"); });
  if (network != kinds.end()) std::rotate(kinds.begin(), network, network + 1);
  if (kinds != fixed["FixedBootOrder"].list<std::string>() ||
      nics != fixed["UEFINetwork"].list<std::string>())
    session.patch(path_of(fixed), {{"FixedBootOrder", kinds}, {"UEFINetwork", nics}});
  return true;
}

Locks supermicro_locks(Session& session, const Field& /*system*/, const Field& manager) {
  const Field oem = manager["Oem"]["Supermicro"];
  Locks locks = host_interface_locks(session, manager);
  locks.push_back({"KCS", session.follow(oem["KCSInterface"]), "/Privilege", R"("Callback")"});
  locks.push_back({"system lockdown", session.follow(oem["SysLockdown"]), "/SysLockdownEnabled",
                   "true", "false"});
  return locks;
}

}  // namespace

constinit const Vendor supermicro{
    .name = "Supermicro",
    .update_parameters = supermicro_parameters,
    .put_nics_first = set_fixed_boot_order,
    .locks = supermicro_locks,
};

}  // namespace nimbus::redfish
