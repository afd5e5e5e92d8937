// Tells a VPC's DPUs which VTEPs are in it, and which prefixes each may claim; and likewise
// the edges of a Zone, and the holders of each NAT address.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

// Every Membership that should exist, by name, except those of VPCs that are out of scope. It
// follows the Bindings that are stored.
using MembershipPlan = std::map<std::string, api::Membership::Spec>;
MembershipPlan plan_memberships(const World& world, const Objects<api::Membership>& stored = {});

// Whether plan_memberships() lists it if it is still wanted. Those of a Zone are always planned.
inline bool is_planned(const api::Membership& membership, const World& world) {
  return membership.spec.vpc == Name() || world.is_in_scope(membership.spec.vpc);
}

// The attachments that others cannot learn of, as the Membership `name` cannot be written.
Refusals find_unpublished(const std::string& name, const api::Membership::Spec& wanted,
                          const api::Membership* stored, const World& world);

// A write in a large VPC wakes hundreds of DPUs, so newcomers that come close together are told of
// together. The first is not held back, and nor is any other change, such as a member's leaving.
class NewcomerPace {
 public:
  void hold_back(MembershipPlan& plan, const Objects<api::Membership>& stored, Instant now);
  // No change in the API will say when a VPC's newcomers are due.
  void add_paced_tenants(Scope& scope) const {
    for (const auto& [vpc, until] : resting_until_) scope.add(vpc.namespace_name);
  }

 private:
  std::map<Name, Instant> resting_until_;  // By VPC.
};

}  // namespace nimbus::controller
