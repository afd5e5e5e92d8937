// What Nimbus keeps on the Nodes of a cluster: labels, the Pod block, a taint until the checks have
// passed, and a cordon with its reason. What users have put there stays.
#pragma once

#include "controller/machine/observed.h"

namespace nimbus::controller {

inline constexpr const char* unverified_taint = "node.coreweave.cloud/unverified";
inline constexpr const char* state_label = "node.coreweave.cloud/state";
inline constexpr const char* cordon_annotation = "node.coreweave.cloud/cordonReason";

// Those that do not change with its state.
kube::Labels node_labels(const api::Machine& machine, const api::Zone& zone);

// Empty if it may take Pods.
std::string cordon_reason(const api::MachineStatus& status);

// Whether a Pod keeps its Node from being idle.
bool counts_as_work(const kube::Pod& pod, const Objects<kube::Namespace>& namespaces, WallTime now);

struct NodeChange {
  api::Meta node;
  bool is_stray = false;  // Its Machine has left the cluster, so it is to be deleted.
  std::string patch;      // A JSON merge patch.
  std::string phase;      // The reason for its PhaseState condition.
};

std::vector<NodeChange> plan_nodes(const api::Cluster& cluster, const ClusterView& view,
                                   const World& world);

}  // namespace nimbus::controller
