// Puts FirewallPolicies into the Bindings that they select.
//
// An attachment's policies change together or not at all. If they cannot, it keeps those it had for
// its open connections, and takes no new one that the change might have denied. If it had none, it
// is closed.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

// Those that policies need, by name. They must be stored before a Binding may name them.
std::map<std::string, const config::Policy*> plan_rule_sets(const World& world);

// Returns why the attachments that keep their earlier rules do so.
Refusals plan_firewalls(const World& world, DpuPlan& plan);

std::map<Name, api::FirewallPolicy::Status> plan_policy_statuses(const World& world);

}  // namespace nimbus::controller
