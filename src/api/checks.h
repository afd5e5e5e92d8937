// The checks that the controller keeps making of a Machine. Each is a condition in its status.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/time.h"

namespace nimbus::api {

struct Check {
  enum Kind : uint8_t {
    network,
    cluster,
    vpcs,
    dpu_firmware,
    dpu_config,
    hardware,
    host_firmware,
    lockdown,
    attested
  };
  static constexpr std::array<std::string_view, 9> names{
      "NetworkConfig",     "ClusterMembership", "VPCMembership", "DPUFirmware", "DPUConfig",
      "HardwareIntegrity", "HostFirmware",      "HostLockdown",  "Attested"};
  // A check that is Unknown for this reason is not held against the Machine.
  static constexpr const char* awaiting_release = "AwaitingRelease";

  std::optional<bool> ok;
  std::string reason;
  std::string message;
  WallTime since;

  bool passes() const { return ok.value_or(reason == awaiting_release); }
  bool fails() const { return !ok.value_or(true); }
  bool operator==(const Check&) const = default;
};
using Checks = std::array<Check, Check::names.size()>;

// The reasons for a failed check that have a remedy of their own.
namespace drift {
inline constexpr const char* node_missing = "NodeMissing";
inline constexpr const char* node_not_ready = "NodeNotReady";
inline constexpr const char* wrong_addresses = "WrongAddresses";
inline constexpr const char* setting_changed = "SettingChanged";
inline constexpr const char* needs_restart = "NeedsRestart";
inline constexpr const char* unlocked = "Unlocked";
inline constexpr const char* partial_lockdown = "PartialLockdown";
}  // namespace drift

}  // namespace nimbus::api
