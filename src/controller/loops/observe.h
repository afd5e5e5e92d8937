// The leader's metrics.
#pragma once

#include "controller/model/world.h"
#include "metrics/observation.h"

namespace nimbus::controller {

void count_objects(const World& world, const std::vector<api::Problem>& problems,
                   metrics::Observation& seen);

}  // namespace nimbus::controller
