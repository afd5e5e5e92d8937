// Connects each DPU and Binding to its Zone's Internet: borders, NAT blocks and public addresses;
// and gives a Node the addresses of its load balancers.
//
// What a Binding gives up stays with its DPU, as a withdrawal, until the DPU confirms the change.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

void plan_internet(const World& world, DpuPlan& plan, WallTime now);

}  // namespace nimbus::controller
