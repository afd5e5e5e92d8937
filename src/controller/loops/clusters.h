// The loop that watches each Cluster's API server, and keeps its Nodes, Services and attachments in
// line with its Machines. Its key is a tenant. It never waits for that tenant's API server.
#pragma once

#include "controller/networks/load_balancers.h"
#include "controller/runtime/batch.h"
#include "controller/runtime/cluster_link.h"
#include "controller/runtime/jobs/jobs.h"

namespace nimbus::controller {

class ClustersLoop {
 public:
  using OnView =
      std::function<void(const Name& cluster, const ClusterView& before, const ClusterView& after)>;

  // It keeps the views in `observed`, and calls `on_view` whenever it has renewed one.
  ClustersLoop(Writer& writer, const std::function<bool()>& is_trusted,
               const Dependencies& dependencies, Observed& observed, OnView on_view);

  void notice(const Snapshot& before, const Snapshot& after);
  // They replace any that have yet to be sent, and go after the changes to the cluster's Nodes.
  void send(const Name& cluster, std::vector<PoolChange> changes);
  // The clusters that refuse its writes.
  void add_problems(std::vector<api::Problem>& problems) const;

  Loop loop;

 private:
  struct Link {
    std::string kubeconfig;
    std::unique_ptr<ClusterLink> live;
    std::vector<PoolChange> pool_changes;
    std::optional<Instant> deleting_since;
  };

  void reconcile(Pass& pass);
  void close_unwanted_links(const World& world, const std::string& tenant);
  void observe(const api::Cluster& cluster, const Objects<kube::Secret>& secrets, WallTime now);
  std::map<Name, Balancing> store_statuses(Pass& pass);
  void store_holdings(Pass& pass);
  bool has_pools_to_tell(const api::Cluster& cluster);

  const Dependencies& dependencies_;
  Observed& observed_;
  OnView on_view_;
  std::map<Name, Link> links_;
};

// Keeps a Machine or a Cluster until its tenant has nothing left on it.
inline constexpr const char* release_finalizer = "nimbus.dev/release";

}  // namespace nimbus::controller
