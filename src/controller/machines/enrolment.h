// Decides which requests for a DPU's certificate are approved. The first must come with the token
// that went into that DPU's bundle, and uses it up. Each later one must come from the DPU itself.
#pragma once

#include "controller/model/world.h"
#include "kube/certificate_request.h"

namespace nimbus::controller {

// The only user with the DPU's rights. Nothing if it is not to change, as the DPU is leaving.
std::optional<std::string> user_of(const std::string& dpu, const api::Dpu::Spec& spec,
                                   const World& world);

// Whose certificate the token has been traded for; empty if it has not been.
std::string user_enrolled_by(const std::string& token, const World& world);

// By request: why it is denied, or nothing if it is approved.
std::map<Name, std::string> plan_approvals(const World& world);

// An id for a new bootstrap token, which no other Machine has or can choose in this pass. It is the
// same after a crash, and another at the next step.
std::string new_token_id(const api::Machine& machine, const World& world);

}  // namespace nimbus::controller
