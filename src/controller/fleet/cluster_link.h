// The controller's live copy of one cluster, and its way of changing Nodes there. The cluster is
// its tenant's, so it may be slow, gone or hostile; no pass ever waits for it.
#pragma once

#include "controller/cluster/nodes.h"
#include "controller/fleet/job.h"
#include "kube/cache.h"

namespace nimbus::controller {

class ClusterLink {
 public:
  ClusterLink(const kube::Credentials& credentials, const Doorbell& bell);

  // Nothing until the first call to it has ended, one way or the other.
  std::optional<ClusterView> view(WallTime now) const;

  // Passes over them if it is still at the last ones.
  void apply(std::vector<NodeChange> changes);

 private:
  void apply(const NodeChange& change);

  std::shared_ptr<const kube::Client> client_;
  std::string authority_pem_;
  kube::Cache<kube::Node> nodes_;
  // Pods come and go too often to act on singly; the periodic pass judges them.
  kube::Cache<kube::Pod> pods_;
  kube::Cache<kube::Namespace> namespaces_;
  Job job_;
};

}  // namespace nimbus::controller
