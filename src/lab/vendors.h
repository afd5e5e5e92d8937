// The BMCs that the lab can emulate. Each vendor's ids, links and refusals follow the replies that
// were recorded from one of its servers.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace nimbus::lab {

struct Vendor {
  // Where the order of its NICs is set. With only one NIC, the override is enough.
  enum class NicOrder : uint8_t { one_nic, boot_order, dell_bios, lenovo_oem, supermicro_oem };
  // What its BMC shows of the host's drive. Only the first three can erase it.
  enum class Drive : uint8_t { in_chassis, erased_at_start, listed_twice, only_listed, unlisted };
  // Secure boot's, as they leave the factory.
  enum class Keys : uint8_t { enrolled, reset_together, reset_by_database };

  std::string_view name;
  const char* in_root = "Nimbus";  // As Vendor, or as a key of Oem.
  bool is_named_by_oem = false;
  const char* system = "1";
  const char* manager = "1";
  const char* chassis = "1";
  const char* bmc_firmware = "BMC";
  const char* bios = "BIOS";
  const char* upload = "/redfish/v1/UpdateService/update-multipart";  // Empty: it only fetches.
  NicOrder nic_order{};
  Drive drive{};
  Keys keys{};
  bool boots_by_settings = false;  // Boot is changed only through the settings object.
  bool lists_cards = true;
  bool has_reset_time = true;    // Of the BMC.
  bool has_restart_time = true;  // Of the system.
  const char* uefi_password = "AdministratorPassword";

  bool is(std::string_view other) const { return name == other; }
};

inline constexpr Vendor standard_bmc{.name = "standard"};
inline constexpr Vendor bluefield{.name = "bluefield",
                                  .in_root = "Nvidia",
                                  .system = "Bluefield",
                                  .manager = "Bluefield_BMC",
                                  .chassis = "Card1",
                                  .bmc_firmware = "BMC_Firmware"};
inline constexpr std::array recorded_vendors{
    Vendor{.name = "dell",
           .in_root = "Dell",
           .system = "System.Embedded.1",
           .manager = "iDRAC.Embedded.1",
           .chassis = "System.Embedded.1",
           .bmc_firmware = "iDRAC.Embedded.1-1",
           .bios = "BIOS.Setup.1-1",
           .upload = "/redfish/v1/UpdateService/MultipartUpload",
           .nic_order = Vendor::NicOrder::dell_bios,
           .drive = Vendor::Drive::erased_at_start,
           .uefi_password = "SetupPassword"},
    Vendor{.name = "hpe",
           .in_root = "HPE",
           .bmc_firmware = "1",
           .bios = "2",
           .upload = "",
           .nic_order = Vendor::NicOrder::boot_order,
           .drive = Vendor::Drive::only_listed,
           .has_reset_time = false,
           .has_restart_time = false},
    Vendor{.name = "lenovo",
           .in_root = "Lenovo",
           .bmc_firmware = "BMC-Primary",
           .bios = "UEFI",
           .upload = "/mfwupdate",
           .nic_order = Vendor::NicOrder::lenovo_oem,
           .drive = Vendor::Drive::only_listed,
           .has_reset_time = false,
           .has_restart_time = false,
           .uefi_password = "UefiAdminPassword"},
    Vendor{.name = "supermicro",
           .in_root = "Supermicro",
           .is_named_by_oem = true,
           .upload = "/redfish/v1/UpdateService/upload",
           .nic_order = Vendor::NicOrder::supermicro_oem,
           .drive = Vendor::Drive::only_listed,
           .keys = Vendor::Keys::reset_together,
           .has_restart_time = false},
    Vendor{.name = "gh200",
           .in_root = "NVIDIA",
           .system = "System_0",
           .manager = "BMC_0",
           .chassis = "BMC_0",
           .bmc_firmware = "FW_BMC_0",
           .bios = "UEFI",
           .nic_order = Vendor::NicOrder::boot_order,
           .drive = Vendor::Drive::unlisted,
           .keys = Vendor::Keys::reset_by_database,
           .boots_by_settings = true,
           .lists_cards = false,
           .uefi_password = "AdminPassword"},
    Vendor{.name = "gb200",
           .in_root = "NVIDIA",
           .system = "System_0",
           .manager = "BMC_0",
           .chassis = "Chassis_0",
           .bmc_firmware = "FW_BMC_0",
           .bios = "UEFI",
           .nic_order = Vendor::NicOrder::boot_order,
           .drive = Vendor::Drive::listed_twice,
           .keys = Vendor::Keys::reset_by_database,
           .boots_by_settings = true,
           .uefi_password = "AdminPassword"}};

// What `--vendor` takes.
inline std::vector<std::string> vendor_choices() {
  std::vector<std::string> names{std::string(standard_bmc.name), "mixed"};
  for (const Vendor& vendor : recorded_vendors) names.emplace_back(vendor.name);
  return names;
}

// Of that Machine's host. `mixed` gives each Machine the next.
inline const Vendor& vendor_of(std::string_view choice, int machine) {
  if (choice == "mixed") return recorded_vendors.at(size_t(machine - 1) % recorded_vendors.size());
  const auto* found = std::ranges::find(recorded_vendors, choice, &Vendor::name);
  return found == recorded_vendors.end() ? standard_bmc : *found;
}

}  // namespace nimbus::lab
