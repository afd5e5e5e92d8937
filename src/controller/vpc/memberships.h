// Tells a VPC's DPUs which VTEPs are in it, and which prefixes each may claim; and likewise
// the edges of a Zone, and the holders of each NAT address.
#pragma once

#include "controller/world.h"

namespace nimbus::controller {

// Every Membership that should exist, by name. It follows the Bindings that are stored.
std::map<std::string, api::Membership::Spec> plan_memberships(const World& world);

}  // namespace nimbus::controller
