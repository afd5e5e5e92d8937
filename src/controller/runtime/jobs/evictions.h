// Evicts a Node's Pods, and finds out what holds up those that stay.
#pragma once

#include "controller/clusters/pods.h"
#include "kube/client.h"

namespace nimbus::controller {

// Returns the clearing's outcome, with the refusals. `pods` has those that are to be evicted.
Outcome evict_pods(const kube::Client& cluster, const Clearing& clearing,
                   const Objects<kube::Pod>& pods);

}  // namespace nimbus::controller
