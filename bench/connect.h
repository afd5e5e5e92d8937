// The job of `connect`, which `offload` runs too.
#pragma once

#include "race.h"

namespace nimbus::bench {

Script connections_of(const Workload& job);
// `job` and `script` must outlive it.
Lane connecting_lane(Measurement measurement, const Entrant& entrant, const Workload& job,
                     const Script& script);

}  // namespace nimbus::bench
