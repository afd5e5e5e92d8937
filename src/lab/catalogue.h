// The emulated hardware's firmware, and the faults that it can be given.
#pragma once

#include <fmt/core.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "lab/vendors.h"

namespace nimbus::lab {

// A firmware image is only its own name.
inline constexpr std::string_view firmware_magic = "Nimbus lab firmware";
inline std::string firmware_image(std::string_view component, std::string_view version) {
  return fmt::format("{}\n{}\n{}\n", firmware_magic, component, version);
}

// By component. The lab's baselines ask for this version of all.
inline constexpr const char* baseline_version = "1.0";
inline std::map<std::string, std::string> factory_firmware(const Vendor& vendor) {
  if (!vendor.is("bluefield")) return {{vendor.bmc_firmware, "0.9"}, {vendor.bios, "1.0"}};
  return {{vendor.bmc_firmware, "1.0"}, {"DPU_NIC", "1.0"}, {"DPU_OS", "none"}};
}

namespace fault {
// Each of these becomes a condition of the host's Node.
inline constexpr std::array of_nodes{"NeedsTriage",         "GPUFallenOffBus",
                                     "GPUPCIFault",         "GPUFault",
                                     "GPUWantsReset",       "GPUECCUncorrectableError",
                                     "KernelDeadlock",      "InfiniBandLinkFault",
                                     "ConnectivityFailure", "DNSFailure"};
inline constexpr const char* sensor_failure = "SensorFailure";
inline constexpr const char* serial_changed = "SerialChanged";
inline constexpr const char* part_changed = "PartChanged";
inline constexpr const char* secure_boot_off = "SecureBootOff";
inline constexpr const char* no_boot = "NoBoot";
inline constexpr const char* erase_fails = "EraseFails";
// These are of both BMCs.
inline constexpr const char* flash_fails = "FlashFails";
inline constexpr const char* flash_ignored = "FlashIgnored";
inline constexpr const char* bmc_hangs = "BMCHangs";
inline constexpr const char* factory_password = "FactoryPassword";

inline std::vector<std::string> all() {
  std::vector<std::string> names{sensor_failure, serial_changed,  part_changed, secure_boot_off,
                                 no_boot,        erase_fails,     flash_fails,  flash_ignored,
                                 bmc_hangs,      factory_password};
  names.insert(names.end(), of_nodes.begin(), of_nodes.end());
  return names;
}
}  // namespace fault

// Where a host sees its Machine's faults.
inline constexpr const char* faults_in_host = "/run/faults";

// What its firmware keeps through a loss of power. A file there says that secure boot is on.
inline constexpr const char* firmware_in_host = "/run/firmware";
inline constexpr const char* secure_boot_flag = "/secure-boot";
// The socket there that is its serial port. Its BMC listens on it.
inline constexpr const char* serial_port = "/serial";
// Its UEFI variables, as files that its system may write; and the versions that its BMC has
// started.
inline constexpr const char* uefi_variables = "/variables";
inline constexpr const char* running_firmware = "/versions";
// What stands for /sys and /dev to a host's agent, and for its TPM. image/services/agent has both.
inline constexpr const char* hardware_in_host = "/run/hardware";
inline constexpr const char* tpm_in_host = "swtpm:host=127.0.0.1,port=2321";
// What a namespace runs in place of an image that needs a kernel.
inline constexpr const char* stand_in_system = "/run/system.tar";

// In the box `bmc`.
inline std::string fault_path(const std::string& machine, const std::string& fault) {
  return fmt::format("/run/faults/{}/{}", machine, fault);
}
inline std::string drive_path(const std::string& box) { return "/run/drives/" + box; }
inline std::string firmware_path(const std::string& host) { return "/run/firmware/" + host; }
inline constexpr const char* power_socket = "/run/power.sock";

}  // namespace nimbus::lab
