// The attachments that policies name by label. Each set is a Membership, so that a new or
// relabelled attachment changes no RuleSet and no other DPU's object.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// By the name of the group, before they are split into shards.
std::map<std::string, api::Membership::Spec> plan_address_sets(const World& world);

// Those that these RuleSets name.
std::vector<std::string> address_sets_in(const std::vector<std::string>& rule_sets,
                                         const World& world);

}  // namespace nimbus::controller
