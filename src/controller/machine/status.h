// Says how Machines and Zones are.
#pragma once

#include "controller/machine/dpus.h"

namespace nimbus::controller {

api::Machine::Status machine_status(const api::Machine& machine, const DpuPlan& plan,
                                    const World& world, WallTime now);

api::Zone::Status zone_status(const api::Zone& zone, const DpuPlan& plan, const World& world);

}  // namespace nimbus::controller
