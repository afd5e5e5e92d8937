// Tells a VPC's DPUs which VTEPs are in it, and which prefixes each may claim; and likewise
// the edges of a Zone, and the holders of each NAT address.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

// The Memberships that should exist, by name, going by the Bindings that are stored. They are those
// of the VPCs in scope and, if asked for, those of the Zones, which have members of every tenant.
using MembershipPlan = std::map<std::string, api::Membership::Spec>;
MembershipPlan plan_memberships(const World& world, const Objects<api::Membership>& stored = {},
                                bool of_zones_too = true);

inline bool is_of_a_zone(const api::Membership::Spec& spec) { return spec.vpc.name.empty(); }

// The attachments that others cannot learn of, as the Membership `name` cannot be written.
Refusals find_unpublished(const std::string& name, const api::Membership::Spec& wanted,
                          const api::Membership* stored, const World& world);

// A write in a large VPC wakes hundreds of DPUs, so newcomers that come close together are told of
// together. The first is not held back, and nor is any other change, such as a member's leaving.
class NewcomerPace {
 public:
  void hold_back(MembershipPlan& plan, const Objects<api::Membership>& stored, Instant now);
  // No change in the API will say when a VPC's newcomers are due.
  Instant next_batch() const;

 private:
  std::map<Name, Instant> next_batch_;  // By VPC.
};

}  // namespace nimbus::controller
