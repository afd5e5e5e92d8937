// The status of a Cluster.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

int machines_in(const api::Cluster& cluster, const World& world);

// With the pools and load balancers that it had.
api::Cluster::Status cluster_status(const api::Cluster& cluster, const World& world,
                                    const Observed& observed);

}  // namespace nimbus::controller
