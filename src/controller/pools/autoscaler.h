// The built-in autoscaler. Like the upstream one, it only moves targets.
//
// Each unschedulable Pod, oldest first, is fitted into a Node that is on its way or idle, or else
// into a new one. Nodes that have long been idle, and that no such Pod needs, lower the target.
#pragma once

#include "controller/pools/pool.h"

namespace nimbus::controller {

// Of one cluster's pools, oldest first. Returns the targets that are to change, by the pool's UID,
// and notes in each pool which Nodes should go first.
std::map<std::string, int> autoscale(const std::vector<Pool*>& pools);

}  // namespace nimbus::controller
