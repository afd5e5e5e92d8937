// All that Nimbus reads from a BMC about its host or DPU.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace nimbus::redfish {

using Facts = std::map<std::string, std::string>;

// The settings that are not BIOS attributes.
namespace setting {
inline constexpr const char* secure_boot = "SecureBoot";  // Enabled or Disabled.
inline constexpr const char* mode = "Mode";
inline constexpr const char* host_rshim = "HostRshim";
}  // namespace setting

// A host's ways into its BMC and its firmware, by name.
struct Lockdown {
  std::vector<std::string> open;  // Those that can be closed, and are not.
  std::vector<std::string> gaps;  // Those that this BMC cannot close.

  bool operator==(const Lockdown&) const = default;
};

struct Inventory {
  bool is_up = false;               // On, and past its self-test.
  Facts parts;                      // Models and serial numbers, by where the part sits.
  Facts firmware;                   // Versions, by component.
  std::vector<std::string> faults;  // What reports critical health.
  Facts settings;                   // In force. Of BIOS attributes, only a DPU's.
  Facts staged;                     // As they will be after a restart.
  Facts drives;                     // As in `parts`, by path, and with those that have no serial.
  Lockdown lockdown;                // Only a host has one.
  bool is_off = false;

  bool operator==(const Inventory&) const = default;
};

}  // namespace nimbus::redfish
