// Decides which VPC has which part of a Zone's public IPv6 pool: first come, first served.
#pragma once

#include "controller/quotas.h"

namespace nimbus::controller {

class PublicPrefixes {
 public:
  PublicPrefixes(const World& world, WallTime now);

  // Sets the VPC's status.publicPrefixes. Returns why one that lies in the pool is not among them.
  std::optional<Ready> grant(api::Vpc& vpc, const api::Zone* zone);

 private:
  std::optional<Ready> refusal_of(const Prefix& prefix, const api::Vpc& vpc) const;

  const World& world_;
  Quotas quotas_;
  std::multimap<Prefix, std::string> held_;           // With the VPC's UID.
  std::set<std::pair<Prefix, api::Tenant>> claimed_;  // Those that are held, and those that rest.
};

}  // namespace nimbus::controller
