// Finds out what accounts for each thing that a host has measured.
#pragma once

#include "controller/machines/measurements.h"
#include "controller/runtime/jobs/jobs.h"

namespace nimbus::controller {

// Nothing unless there is one for the TPM that the Machine has enrolled.
std::optional<api::Attestation::Spec> attestation_of(const api::Machine& machine,
                                                     const kube::Client& management);

struct Comparison {
  Measurements unknown;
  // All of those may be of firmware that was rolled out to it, and that no host has been seen with.
  bool needs_rewrite = false;
};

Comparison compare_with_baselines(const Measurements& measured, const Measurements& own_baseline,
                                  const MachineContext& context, const Dependencies& dependencies);

}  // namespace nimbus::controller
