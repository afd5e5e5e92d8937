// What the admin of a cluster with Nodes installs in it, for kubectl.
#pragma once

#include "lab/blueprint.h"

namespace nimbus::lab {

// CoreDNS, kube-proxy, and the API server's right to call kubelets.
std::string add_ons(const ControlPlane& plane, const Size& size);

}  // namespace nimbus::lab
