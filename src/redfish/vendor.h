// How one maker's BMCs differ from standard Redfish. Each member's default is the standard, and a
// vendor_*.cpp file changes the few that it must.
#pragma once

#include "redfish/boot_order.h"
#include "redfish/lockdown.h"

namespace nimbus::redfish {

struct Vendor {
  // As the service root has it: in Vendor, or as a key of Oem.
  std::string_view name;

  // For a member of FirmwareInventory: its id in a FirmwareBaseline, or nothing if it is not
  // installed; and the UpdateParameters that go with an upload of it, in JSON.
  std::string (*component_of)(const std::string& id) = [](const std::string& id) { return id; };
  std::string (*update_parameters)(const Field& component) = [](const Field&) {
    return std::string("{}");
  };
  // Whether a task has done all that it can until the host next starts.
  bool (*awaits_restart)(const Field& task) = [](const Field&) { return false; };

  // Returns false if no boot entry is known to be one of theirs.
  bool (*put_nics_first)(Session&, const Field& system, const Macs&) = set_boot_order;
  // Those that only its own boot entries name.
  Macs (*more_macs)(Session&, const Field& system) = [](Session&, const Field&) { return Macs(); };
  // Whether the boot override goes to the system's settings object, if it has one.
  bool stages_boot_override = true;

  Locks (*locks)(Session&, const Field& system, const Field& manager) = standard_locks;
  // Its PasswordName in Bios.ChangePassword, and what else brings that change into force.
  const char* uefi_password = "AdministratorPassword";
  void (*apply_uefi_password)(Session&, const Field& bios,
                              const Field& manager) = [](Session&, const Field&, const Field&) {};

  // The standard one, if it is none of ours.
  static const Vendor& of(const Field& service_root);
};

extern const Vendor dell, hpe, lenovo, nvidia, supermicro;

}  // namespace nimbus::redfish
