// The five checks, and that of the hardware. Each compares what is observed with what the Machine
// has been given, never with what it has yet to be given, so waiting for a rollout is not drift.
#pragma once

#include "controller/machine/situation.h"

namespace nimbus::controller {

// A check that has nothing to go by keeps its last result.
api::Checks run_checks(const Situation& situation);

// Why a DPU cannot be counted on to forward, if it cannot.
std::optional<Ready> trouble_of(const std::string& dpu, const World& world, WallTime now);

// Of the host and its DPUs, all of which must have been surveyed.
redfish::Facts parts_in(const Situation& situation);

// The reasons that have a remedy of their own.
namespace drift {
inline constexpr const char* node_missing = "NodeMissing";
inline constexpr const char* node_not_ready = "NodeNotReady";
inline constexpr const char* wrong_addresses = "WrongAddresses";
inline constexpr const char* setting_changed = "SettingChanged";
inline constexpr const char* needs_restart = "NeedsRestart";
}  // namespace drift

}  // namespace nimbus::controller
