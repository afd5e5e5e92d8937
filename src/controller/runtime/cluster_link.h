// The controller's live copy of one cluster, and its way of changing things there. The cluster is
// its tenant's, so it may be slow, gone or hostile; no pass ever waits for it.
#pragma once

#include "controller/model/cluster_changes.h"
#include "controller/runtime/components.h"
#include "controller/runtime/jobs/background_task.h"

namespace nimbus::controller {

class ClusterLink {
 public:
  ClusterLink(const kube::Credentials& credentials, const Notifier& notifier, bool is_a_tenants,
              std::function<bool()> may_write);

  // Nothing until the first call to it has ended, one way or the other.
  std::optional<ClusterView> view(WallTime now) const;

  // Passes over them if it is still at the last ones. Mends its components too.
  void apply(ClusterChanges changes);
  // Why writes to it keep failing; empty if they do not.
  std::string write_problem() const;

 private:
  // What only a tenant's cluster has.
  struct TenantCaches {
    kube::Cache<api::NodePool> pools;
    kube::Cache<kube::Service> services;
    kube::Cache<kube::EndpointSlice> endpoint_slices;
  };

  void apply(const NodeChange& change);
  void apply(const PoolChange& change);
  void apply(const ServiceChange& change);
  // Returns whether any was written.
  template <class Change>
  bool apply_each(const std::vector<Change>& changes, const std::stop_token& stop,
                  std::string& failure);
  void note_writes(const std::string& problem);
  void probe(const std::stop_token& stop);

  std::shared_ptr<const kube::Client> client_;
  const Notifier& notifier_;
  std::string authority_pem_;
  Instant connected_ = Clock::now();
  kube::Cache<kube::Node> nodes_;
  // Pods come and go too often to act on singly; the periodic pass judges them.
  kube::Cache<kube::Pod> pods_;
  kube::Cache<kube::Namespace> namespaces_;
  std::unique_ptr<TenantCaches> tenant_caches_;
  Components components_;
  mutable std::mutex mutex_;  // Guards the next three.
  std::string stall_;
  std::string write_problem_;
  std::optional<Instant> failing_since_;
  std::jthread prober_;
  BackgroundTask repair_task_;
  BackgroundTask task_;
};

}  // namespace nimbus::controller
