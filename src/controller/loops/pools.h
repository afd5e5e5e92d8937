// The loop that runs Node Pools and rollouts. Pools queue for the same spares, and a rollout has a
// budget across tenants, so each pass plans them all and the loop has one key. It waits only for
// the management cluster: the clusters loop sends what it has for a tenant's.
#pragma once

#include "controller/loops/clusters.h"

namespace nimbus::controller {

class PoolsLoop {
 public:
  PoolsLoop(Writer& writer, const std::function<bool()>& is_trusted, const Observed& observed,
            ClustersLoop& clusters);

  void notice(const Snapshot& before, const Snapshot& after);
  void wake() { loop.add(""); }

  Loop loop;

 private:
  void reconcile(Pass& pass);
  void meter_usage(const World& world, Pass& pass);

  const Observed& observed_;
  ClustersLoop& clusters_;
  WallTime metered_;
};

}  // namespace nimbus::controller
