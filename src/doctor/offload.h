// Whether a DPU's card takes the rules that offload needs. The running data plane tries them.
#pragma once

#include "base/field.h"
#include "doctor/finding.h"

namespace nimbus::doctor {

// `report` is its answer to the call `offload`.
Findings judge_offload(const Field& report);

}  // namespace nimbus::doctor
