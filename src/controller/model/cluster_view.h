// What has been seen of one cluster. It is its tenant's, so any of it may be forged.
#pragma once

#include "api/node_pool.h"
#include "controller/model/world.h"
#include "kube/service.h"

namespace nimbus::kube {
class Client;
}

namespace nimbus::controller {

// What verifications have in a cluster.
namespace verification {
inline constexpr const char* name = "cw-hpc-verification";  // A Namespace, and a PriorityClass.
// On a Pod or its Namespace, this says that the Pod is the platform's.
inline constexpr const char* managed_label = "ns.coreweave.cloud/org";
inline constexpr const char* managed_value = "control-plane";
}  // namespace verification

// The Pods that keep a Node from being idle.
struct Work {
  static constexpr size_t max_named = 5;

  std::vector<std::string> named;
  bool is_interruptible = false;  // All of them are graceful-interruptible.
};

struct ClusterView {
  std::string problem;  // Why it cannot be seen. Its Nodes are then unknown, not absent.
  Objects<kube::Node> nodes;
  Objects<kube::Pod> pods;
  std::map<std::string, Work> work;  // By Node, of those that are busy.
  Objects<api::NodePool> pools;
  Objects<kube::Service> services;
  Objects<kube::EndpointSlice> endpoint_slices;
  std::shared_ptr<const kube::Client> client;
  std::string authority_pem;
  std::optional<Objects<kube::Job>> jobs;  // Those of verifications, while they can be seen.

  const Work* work_on(const std::string& node) const {
    const auto found = work.find(node);
    return found == work.end() ? nullptr : &found->second;
  }

  const api::NodePool* pool_of(const api::PoolClaim* claim) const {
    const api::NodePool* pool = claim != nullptr ? pools.find(claim->pool) : nullptr;
    return pool != nullptr && pool->meta.uid == claim->pool_uid ? pool : nullptr;
  }
};

}  // namespace nimbus::controller
