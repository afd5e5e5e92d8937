// Lenovo's XClarity Controller.
#include "base/json.h"
#include "redfish/vendor.h"

namespace nimbus::redfish {
namespace {

std::string lenovo_parameters(const Field& /*component*/) {
  return R"({"Targets":[],"@Redfish.OperationApplyTime":"Immediate"})";
}

// One order has the kinds of device, and another the NICs. An override lasts for only one boot, so
// the first matters too.
bool set_lenovo_orders(Session& session, const Field& system, const Macs& macs) {
  bool has_nic = false;
  for (const Field& order : session.members(system["Oem"]["Lenovo"]["BootSettings"])) {
    const auto before = order["BootOrderNext"].list<std::string>();
    std::vector<std::string> entries = before;
    if (order["Id"].text() == "BootOrder.BootOrder") {
      std::erase(entries, "Network");
      entries.emplace(entries.begin(), "Network");
    } else if (order["Id"].text() == "BootOrder.NetworkBootOrder") {
      has_nic = move_to_front(entries, macs);
    }
    if (entries != before) session.patch(path_of(order), {{"BootOrderNext", entries}});
  }
  return has_nic;
}

// A card's entry ends with its address, as in "... Network Adapter - A0:88:C2:C3:6F:6E".
Macs macs_in_orders(Session& session, const Field& system) {
  Macs macs;
  for (const Field& order : session.members(system["Oem"]["Lenovo"]["BootSettings"]))
    for (const std::string& entry : order["BootOrderNext"].list<std::string>())
      if (const auto mac = Mac::parse(entry.substr(entry.rfind(' ') + 1))) macs.push_back(*mac);
  return macs;
}

// Newer firmware has a word for KCS, where older has a flag.
Locks lenovo_locks(Session& session, const Field& /*system*/, const Field& manager) {
  const Field oem = manager["Oem"]["Lenovo"];
  const bool is_a_word = oem["KCSEnabled"] && oem["KCSEnabled"].json().is_string();
  return {{"KCS", manager, "/Oem/Lenovo/KCSEnabled", is_a_word ? R"("Disabled")" : "false"},
          {"the USB network", session.find(path_of(manager) + "/EthernetInterfaces/ToHost"),
           "/InterfaceEnabled", "false"},
          {"firmware rollback", session.follow(oem["Security"]), "/Configurator/FWRollback",
           R"("Disabled")", R"("Enabled")"}};
}

}  // namespace

constinit const Vendor lenovo{
    .name = "Lenovo",
    .update_parameters = lenovo_parameters,
    .put_nics_first = set_lenovo_orders,
    .more_macs = macs_in_orders,
    .stages_boot_override = false,
    .locks = lenovo_locks,
    .uefi_password = "UefiAdminPassword",
};

}  // namespace nimbus::redfish
