// Changes to encryption that are unsafe until every member has the step before: a VPC's mode, and
// a DPU's move to a new key pair.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Who is in a VPC, as its Membership says it.
config::Member member_of(const api::Dpu& dpu, const api::Binding& binding);

class Agreement {
 public:
  explicit Agreement(const World& world);

  // An attachment whose DPU has yet to confirm `mode`, and the keys of the other members.
  std::optional<Name> laggard(const std::string& vpc_uid, config::EncryptionMode mode) const;

  // Whether the DPUs on both sides of its encrypted peerings have its members' new keys.
  bool is_known_to_peers(const config::Vpc& vpc) const;
  // One step nearer what its spec asks for, if that is safe.
  config::EncryptionMode next_mode(const api::Vpc& vpc) const;

 private:
  std::map<std::string, std::vector<LiveBinding>> members_;  // By the VPC's UID.
};

// Whether its new key must reach the DPUs of tenants other than the one that it serves.
bool is_rotating_beyond_its_tenant(const api::Dpu& dpu);

void plan_key_pairs(const World& world, DpuPlan& plan);

}  // namespace nimbus::controller
