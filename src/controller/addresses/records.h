// Keeps the record of who has had which public address, NAT block or public IPv6 prefix.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// By name, the records in which a tenant in scope holds something, with the grants and releases
// that have been stored since each was written. Other tenants' grants stay as they are.
using AddressRecords = std::map<std::string, api::AddressRecord::Spec>;
AddressRecords plan_address_records(const World& world, WallTime now);

// Such a block has served nothing but Nimbus's own tests, so it is as good as unused.
inline bool is_of_a_spare(const api::Grant& grant) {
  return grant.ports && grant.tenant.name == api::system_namespace;
}

// Whether it is held, or was so lately that it goes to no other tenant yet.
bool is_held_or_resting(const api::Grant& grant, const api::Zone* zone, WallTime now);

}  // namespace nimbus::controller
