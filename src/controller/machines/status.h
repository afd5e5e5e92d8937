// Says how Machines and Zones are.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

// Moves its life cycle on too, if it has one.
api::Machine::Status machine_status(const api::Machine& machine, const World& world,
                                    const Observed& observed, const Orders& orders, WallTime now);

api::Zone::Status zone_status(const api::Zone& zone, api::RolloutStatus rollout,
                              const World& world);

}  // namespace nimbus::controller
