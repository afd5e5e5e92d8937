// The checks that the controller keeps making of a Machine. Each is a condition in its status.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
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
    attested,
    fabric_membership,
    fabric_links,
    verification
  };
  static constexpr std::array<std::string_view, 12> names{
      "NetworkConfig", "ClusterMembership", "VPCMembership", "DPUFirmware",
      "DPUConfig",     "HardwareIntegrity", "HostFirmware",  "HostLockdown",
      "Attested",      "FabricMembership",  "FabricLinks",   "HPCVerification"};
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

// A Node runs on with any partitions, and a cordon would not mend them.
inline bool calls_for_a_cordon(const Checks& checks, size_t which) {
  return checks[which].fails() && which != Check::fabric_membership;
}

// Of the checks that an update of firmware or settings could make worse.
inline bool is_fit_for_an_update(const Checks& checks) {
  return std::all_of(checks.begin(), checks.begin() + Check::fabric_membership,
                     std::mem_fn(&Check::passes));
}

// The reasons of FabricMembership that a step or a planner goes by.
namespace membership {
inline constexpr const char* applying = "Applying";
inline constexpr const char* manager_away = "ManagerAway";
inline constexpr const char* drifted = "Drifted";
}  // namespace membership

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
