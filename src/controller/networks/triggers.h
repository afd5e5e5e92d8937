// Says when a tenant's networks have to be planned again.
#pragma once

#include "controller/model/changes.h"

namespace nimbus::controller {

// Those whose plan may differ in `after`, but for the reason below.
Tenants tenants_concerned(const World& before, const World& after);
// By tenant, the DPUs that have just confirmed their whole config.
std::map<std::string, std::set<std::string>> confirmations(const World& before, const World& after);

// Every DPU on a NAT address confirms each newcomer there, which concerns only the newcomer.
bool is_only_a_nat_confirmation(const Change<api::Dpu>& change);
// By each address on which a tenant in scope is such a newcomer, the DPUs that it waits for.
using NatConfirmations = std::map<std::string, std::set<std::string>>;
NatConfirmations awaited_nat_confirmations(const World& world, WallTime now);

// Whether a tenant in scope waits for the clock, or for another tenant to give something up.
bool is_waiting(const World& world);

// The tenants in scope, and those that were refused a VNI or a public address for which these now
// ask. Planning them together serves the oldest first.
Tenants with_rivals(const World& world);

}  // namespace nimbus::controller
