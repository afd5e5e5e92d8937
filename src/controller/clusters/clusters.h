// The status of a Cluster.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

// Why its VPC cannot hold it, if it cannot.
std::optional<Ready> network_obstacle(const api::Cluster& cluster, const World& world);

int machines_in(const api::Cluster& cluster, const World& world);

// With the pools, load balancers and control plane that it had.
api::Cluster::Status cluster_status(const api::Cluster& cluster, const World& world,
                                    const Observed& observed);

}  // namespace nimbus::controller
