// What a DPU does for an attachment besides forwarding: names, BGP, bandwidth limits and flow logs.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

// Returns why attachments cannot have what they ask for.
Refusals plan_host_services(const World& world, DpuPlan& plan);

}  // namespace nimbus::controller
