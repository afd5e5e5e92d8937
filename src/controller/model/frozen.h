// What is left as it is because it rests on an object that cannot be read. To go by the part that
// can be read might take away a tenant's network, or give away what it holds.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

bool is_frozen(const api::Machine& machine, const World& world);

// Takes back whatever the plan would change on such DPUs.
void keep_frozen_dpus(const World& world, DpuPlan& plan);

}  // namespace nimbus::controller
