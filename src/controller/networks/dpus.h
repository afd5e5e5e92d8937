// Gives each DPU that a Machine lists an object, a VTEP and an AS number, and takes them back.
// A Zone's edges get an object too.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Leaves bindings as they are. New DPUs are planned only if the platform is in scope.
DpuPlan plan_dpus(const World& world);

// Whether a Machine or a Zone lists that name.
bool is_dpu_wanted(const std::string& name, const World& world);

// Why one of its DPUs, or of its edges, cannot be given an object of its own.
std::optional<Ready> find_dpu_conflict(const api::Machine& machine, const World& world);
std::optional<Ready> find_border_conflict(const api::Zone& zone, const World& world);

}  // namespace nimbus::controller
