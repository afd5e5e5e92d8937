// What is rolled out over a fleet: firmware, and a Zone's network settings.
#pragma once

#include "schema/profile.h"

namespace nimbus::api {

// Of a rollout's Ready condition, which is true for the first.
namespace rollout_reason {
inline constexpr const char* rolling = "RollingOut";
inline constexpr const char* paused = "Paused";
inline constexpr const char* halted = "Halted";
}  // namespace rollout_reason

}  // namespace nimbus::api
