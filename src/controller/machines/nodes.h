// What Nimbus keeps on the Nodes of a cluster: labels, the Pod block, taints, conditions, and a
// cordon with its reason. What users have put there stays.
#pragma once

#include "controller/model/cluster_changes.h"

namespace nimbus::controller {

// Those that its kubelet registers with. They do not change with its state.
kube::Labels node_labels(const api::Machine& machine, const api::Zone& zone);
// With those of its instance type, some of which a kubelet may not give itself.
kube::Labels all_node_labels(const api::Machine& machine, const api::Zone& zone);

// Whether it has booted lately, and has yet to offer all the GPUs and the like of its type.
bool awaits_devices(const api::Machine& machine, const kube::Node& node, const api::Zone& zone,
                    WallTime now);

// Empty if it may take Pods.
std::string cordon_reason(const api::Machine& machine);

// Whether a fault is among the reasons that its Node shows.
bool is_cordoned_for_a_fault(const kube::Node& node);

std::vector<NodeChange> plan_nodes(const api::Cluster& cluster, const ClusterView& view,
                                   const World& world, WallTime now);

}  // namespace nimbus::controller
