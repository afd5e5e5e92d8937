// Gives each DPU that a Machine lists an object, a VTEP and an AS number, and takes them back.
// A Zone's edges get an object too.
#pragma once

#include "controller/model/dpu_plan.h"

namespace nimbus::controller {

// Leaves bindings as they are.
DpuPlan plan_dpus(const World& world);

}  // namespace nimbus::controller
