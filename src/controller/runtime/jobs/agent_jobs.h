// The jobs that ask a host's agent for evidence, judge it, and keep it. docs/attestation.md
// describes the exchange.
#pragma once

#include "controller/runtime/jobs/jobs.h"

namespace nimbus::controller {

// `cluster` is the onboarding cluster.
Outcome enrol_through_agent(const MachineContext& context, const kube::Client& cluster,
                            const Dependencies& dependencies);
Outcome attest_through_agent(api::AgentRequest::Task task, const MachineContext& context,
                             const kube::Client& cluster, const Dependencies& dependencies);

// These give the Machine's tenant a copy of its evidence, and take that away.
void share_attestation(const MachineContext& context, const kube::Client& management);
void withdraw_attestation(const MachineContext& context, const kube::Client& management);

}  // namespace nimbus::controller
