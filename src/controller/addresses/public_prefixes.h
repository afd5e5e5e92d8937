// Decides which VPC has which part of a Zone's public IPv6 pool: first come, first served.
#pragma once

#include "controller/addresses/quotas.h"

namespace nimbus::controller {

class PublicPrefixes {
 public:
  PublicPrefixes(const World& world, WallTime now) : world_(world), now_(now) {}

  // Sets the VPC's status.publicPrefixes. Returns why one that lies in the pool is not among them.
  std::optional<Ready> grant(api::Vpc& vpc, const api::Zone* zone);

 private:
  void load();
  void claim(const Prefix& prefix, const api::TenantId& tenant);
  std::optional<Ready> refusal_of(const Prefix& prefix, const api::Vpc& vpc) const;

  const World& world_;
  WallTime now_;
  // Most passes grant nothing new, so the rest is loaded on first use.
  std::optional<Quotas> quotas_;
  std::map<Prefix, std::set<std::string>> held_;       // With the VPCs' UIDs.
  std::map<Prefix, std::set<api::TenantId>> claimed_;  // Those that are held, and those that rest.
  std::map<api::TenantId, int64_t> used_;              // The weight of its claims.
};

}  // namespace nimbus::controller
