// The leader's metrics.
#pragma once

#include "controller/model/world.h"
#include "metrics/observation.h"

namespace nimbus::controller {

void observe(const World& world, metrics::Observation& seen);

}  // namespace nimbus::controller
