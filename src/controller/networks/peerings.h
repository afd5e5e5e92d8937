// Joins two VPCs while each has a VPCPeering that names the other.
//
// Each half's status records which of the other's prefixes its own VPC has accepted. Only its own
// tenant's pass writes that, and what has been accepted stays so. A peer therefore cannot displace
// another by exporting the same addresses later.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

std::map<Name, api::VpcPeering::Status> plan_peering_statuses(const World& world);

// Puts what both halves have accepted into the Bindings of the VPCs in scope.
void plan_peerings(const World& world, DpuPlan& plan);

// Whether a DPU of either VPC may still be forwarding for a half that is being deleted.
bool is_still_enforced(const api::VpcPeering& half, const World& world);

// The tenants that have a half which names this VPC, and is named in return.
Tenants peers_of(const Name& vpc, const World& world);

}  // namespace nimbus::controller
