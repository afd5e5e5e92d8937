// What a LoadBalancer Service is told: its addresses, and what of its spec is not in force.
#pragma once

#include "controller/networks/load_balancers.h"

namespace nimbus::controller {

inline constexpr const char* address_condition = "nimbus.dev/Address";
inline constexpr const char* configured_condition = "nimbus.dev/Configured";

// Services are told only of addresses that have been stored.
std::vector<ServiceChange> plan_services(const api::Cluster& cluster, const ClusterView& view,
                                         const Balancing& balancing, WallTime now);

}  // namespace nimbus::controller
