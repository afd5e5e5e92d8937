// A server, and where it is in its life.
#pragma once

#include "api/profile.h"
#include "schema/machine.h"

namespace nimbus::api {

// Of a Machine's parts that have a BMC: a DPU's name, or this.
inline const std::string the_host;

// What refuses the eviction of a Pod.
namespace blocker {
inline constexpr const char* budget = "DisruptionBudget";
inline constexpr const char* api_server = "ApiServer";  // Such as for an admission policy.
}  // namespace blocker

}  // namespace nimbus::api
