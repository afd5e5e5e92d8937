// The shell around the planners of Machines, Clusters, pools and rollouts.
#pragma once

#include "api/machine_summary.h"
#include "controller/model/dpu_plan.h"
#include "controller/networks/load_balancers.h"
#include "controller/pools/pools.h"
#include "controller/runtime/caches.h"
#include "controller/runtime/cluster_link.h"
#include "controller/runtime/jobs/worker_pool.h"
#include "controller/runtime/writer.h"

namespace nimbus::controller {

class Fleet {
 public:
  Fleet(Caches& caches, Writer& writer, const Dependencies& dependencies);

  // `plan` tells which Machines and Zones have a DPU that cannot be set up.
  void reconcile(const DpuPlan& plan, WallTime now);
  // One write has all of a tenant's Machines, so call this less often, to batch their changes.
  void store_held_machines();
  // The clusters that refuse its writes.
  std::vector<api::Problem> problems() const;

 private:
  struct Link {
    std::string kubeconfig;
    std::unique_ptr<ClusterLink> live;
    std::optional<Instant> deleting_since;
  };

  void observe_clusters(const World& world, WallTime now);
  void meter_usage(const World& world, WallTime now);
  std::map<Name, Balancing> plan_balancings(const World& world, WallTime now) const;
  void store_clusters(const World& world, const PoolPlan& pools,
                      const std::map<Name, Balancing>& balancings);
  std::map<std::string, api::Update> store_rollouts(const DpuPlan& plan, const World& world,
                                                    WallTime now);
  void store_holdings(const World& world);
  bool has_pools_to_tell(const api::Cluster& cluster);
  void store_node_attachments(const World& world);
  void store_approvals(const World& world);

  Caches& caches_;
  Writer& writer_;
  const Dependencies& dependencies_;
  Observed observed_;
  WallTime metered_ = WallClock::now();
  std::map<Name, Link> links_;
  kube::Cache<api::HeldMachines> held_machines_;
  WorkerPool worker_pool_;
};

}  // namespace nimbus::controller
