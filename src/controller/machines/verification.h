// The Zone's verifications: Jobs that test a Node whenever it is idle, as CoreWeave's HPC
// Verification does. A round runs each once, in order, and ends at the first failure. Its result is
// the check HPCVerification.
#pragma once

#include "controller/machines/machine_context.h"
#include "controller/model/cluster_changes.h"

namespace nimbus::controller {

// Nothing while its last result stands.
std::optional<Check> check_verification(const MachineContext& context);
// After that. Notes the end of a round, so that its Jobs are removed.
void track_verification(MachineContext& context);

std::vector<JobChange> plan_verifications(const api::Cluster& cluster, const ClusterView& view,
                                          const World& world, WallTime now);

}  // namespace nimbus::controller
