// The controller's live copy of one cluster, and its way of changing things there. The cluster is
// its tenant's, so it may be slow, gone or hostile; no pass ever waits for it.
#pragma once

#include "controller/model/cluster_changes.h"
#include "controller/runtime/components.h"

namespace nimbus::controller {

class ClusterLink {
 public:
  // Calls `on_change` when its view has changed, or it is free to take more changes.
  ClusterLink(const kube::Transport& transport, std::string authority_pem, bool is_a_tenants,
              const std::string& add_ons, Scheduler& scheduler, std::function<void()> on_change);
  ClusterLink(ClusterLink&&) = delete;
  ~ClusterLink() { closing_.request_stop(); }

  // Nothing until the first call to it has ended, one way or the other.
  std::optional<ClusterView> view(WallTime now) const;

  // Writes them in the background. It must not be busy.
  void apply(ClusterChanges changes);
  bool is_busy() const { return task_.is_running(); }
  void repair_components();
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
  void apply(const JobChange& change);
  // Returns whether any was written.
  template <class Change>
  bool apply_each(const std::vector<Change>& changes, const std::stop_token& stop,
                  std::string& failure);
  void note_writes(const std::string& problem);
  void probe(const std::stop_token& stop);

  Scheduler& scheduler_;
  std::stop_source closing_;
  std::shared_ptr<const kube::Client> client_;
  std::function<void()> on_change_;
  std::string authority_pem_;
  Instant connected_ = scheduler_.now();
  kube::Cache<kube::Node> nodes_;
  // Pods come and go too often to act on singly; the periodic pass judges them.
  kube::Cache<kube::Pod> pods_;
  kube::Cache<kube::Namespace> namespaces_;
  kube::Cache<kube::Job> jobs_;
  std::unique_ptr<TenantCaches> tenant_caches_;
  Components components_;
  std::string stall_;
  std::string write_problem_;
  std::optional<Instant> failing_since_;
  Task prober_;
  Task repair_task_;
  Task task_;
};

}  // namespace nimbus::controller
