// What Nimbus keeps installed in a hosted cluster, beside what every cluster has.
#pragma once

#include "base/json.h"
#include "controller/hosting/control_plane.h"

namespace nimbus::controller {

// With no Tenant, as for an onboarding cluster, no one is given any rights.
std::vector<Json> plan_add_ons(const ControlPlane& plane, const api::Tenant* tenant);

}  // namespace nimbus::controller
