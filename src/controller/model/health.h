// What several layers need to know of a Machine's health.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Why a DPU cannot be counted on to forward, if it cannot.
std::optional<Ready> dpu_problem(const std::string& dpu, const World& world, WallTime now);

// The reasons for a failed check that have a remedy of their own.
namespace drift {
inline constexpr const char* node_missing = "NodeMissing";
inline constexpr const char* node_not_ready = "NodeNotReady";
inline constexpr const char* wrong_addresses = "WrongAddresses";
inline constexpr const char* setting_changed = "SettingChanged";
inline constexpr const char* needs_restart = "NeedsRestart";
}  // namespace drift

}  // namespace nimbus::controller
