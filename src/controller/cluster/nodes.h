// What Nimbus keeps on the Nodes of a cluster: labels, the Pod block, taints, conditions, and a
// cordon with its reason. What users have put there stays.
#pragma once

#include "controller/cluster/changes.h"

namespace nimbus::controller {

// Those that do not change with its state.
kube::Labels node_labels(const api::Machine& machine, const api::Zone& zone);

// Empty if it may take Pods.
std::string cordon_reason(const api::Machine& machine);

// Whether a fault is among the reasons that its Node shows.
bool is_cordoned_for_a_fault(const kube::Node& node);

std::vector<NodeChange> plan_nodes(const api::Cluster& cluster, const ClusterView& view,
                                   const World& world, WallTime now);

}  // namespace nimbus::controller
