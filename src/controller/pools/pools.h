// Plans the NodePools of every cluster that can be seen, and the disruption of each tenant's Node.
//
// A pool is only a request. Who holds a Machine is recorded on that Machine, by a conditional
// write, and a cluster that cannot be seen gets no orders at all.
#pragma once

#include "controller/model/cluster_changes.h"
#include "controller/pools/orders.h"

namespace nimbus::controller {

struct PoolPlan {
  std::map<std::string, api::PoolClaim> claims;  // These two are by Machine.
  std::map<std::string, api::Disruption> disruptions;
  std::set<std::string> awaiting_tests;  // Machines whose tenant may have no more under test.
  std::map<Name, std::vector<PoolChange>> changes;  // These two are by Cluster.
  std::map<Name, std::vector<api::PoolSummary>> summaries;
  OrderPlan orders;
};

PoolPlan plan_pools(const World& world, const Observed& observed, WallTime now);

}  // namespace nimbus::controller
