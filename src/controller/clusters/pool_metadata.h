// The labels, annotations and taints that a pool's Nodes share.
#pragma once

#include "api/node_pool.h"
#include "kube/workloads.h"

namespace nimbus::controller {

bool is_label_key(const std::string& key);

// One that a Node's own agent removes once it is up, as Cilium's does. A Node is given it once.
bool is_start_up_taint(const kube::Taint& taint);

struct PoolMetadata {
  kube::Labels labels;
  kube::Labels annotations;
  std::vector<kube::Taint> taints;
  std::vector<std::string> dropped;  // The keys that are never applied.

  // Without what is reserved, or what an API server would refuse along with a cordon.
  static PoolMetadata of(const api::NodePool::Spec& spec);

  // Also takes away what the pool had before. A Node notes which entries those are, so that its
  // users' own stay.
  void apply_to(kube::Node& node) const;
};

}  // namespace nimbus::controller
