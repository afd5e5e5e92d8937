// Decides which requests for a DPU's certificate are approved. The first must come with the token
// that went into that DPU's bundle, and uses it up. Each later one must come from the DPU itself.
#pragma once

#include "controller/world.h"
#include "kube/certificate_request.h"

namespace nimbus::controller {

// By request: why it is denied, or nothing if it is approved.
std::map<Name, std::string> plan_approvals(const Objects<kube::CertificateRequest>& requests,
                                           const World& world);

}  // namespace nimbus::controller
