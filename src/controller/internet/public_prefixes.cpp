#include "controller/internet/public_prefixes.h"

#include "controller/internet/records.h"

namespace nimbus::controller {
namespace {

constexpr unsigned shortest = 48;  // So that no one VPC takes the pool.

}  // namespace

PublicPrefixes::PublicPrefixes(const World& world, WallTime now) : world_(world), quotas_(world) {
  for (const api::Vpc& vpc : world.vpcs) {
    for (const Prefix& prefix : vpc.status.public_prefixes) {
      held_.emplace(prefix, vpc.meta.uid);
      claimed_.emplace(prefix, world.tenant(vpc.meta.id.space));
    }
  }
  for (const api::Dpu& dpu : world.dpus)
    for (const api::Binding& binding : dpu.spec.bindings)
      for (const Prefix& prefix : binding.interface().public_prefixes)
        held_.emplace(prefix, binding.vpc_uid);
  for (const api::AddressRecord& record : world.address_records)
    for (const api::Grant& grant : record.spec.grants)
      if (!grant.prefix.is_v4() && is_held_or_resting(grant, world.zone(record.spec.zone), now))
        claimed_.emplace(grant.prefix, grant.tenant);
}

std::optional<Ready> PublicPrefixes::refusal_of(const Prefix& prefix, const api::Vpc& vpc) const {
  const api::Tenant tenant = world_.tenant(vpc.meta.id.space);
  bool is_taken = std::ranges::any_of(held_, [&](const auto& one) {
    return one.second != vpc.meta.uid && one.first.overlaps(prefix);
  });
  int64_t used = weight_of(prefix);
  for (const auto& [claimed, holder] : claimed_) {
    is_taken |= holder != tenant && claimed.overlaps(prefix);
    if (holder == tenant && !prefix.contains(claimed)) used += weight_of(claimed);
  }
  if (is_taken || prefix.length() < shortest)
    return not_ready("PublicPrefixTaken",
                     "spec.hostPrefixes: {} is in the Zone's public pool, but is taken, was "
                     "lately, or is larger than a /{}, so it stays off the Internet; use another",
                     prefix, shortest);
  if (const int64_t quota = quotas_.of(tenant.name, quota::ipv6_prefixes); used > quota)
    return not_ready("QuotaExceeded",
                     "spec.hostPrefixes: {} stays off the Internet, as the quota {} is {} /56s, "
                     "and counts what was given up lately; ask the platform team",
                     prefix, quota::ipv6_prefixes, quota);
  return std::nullopt;
}

std::optional<Ready> PublicPrefixes::grant(api::Vpc& vpc, const api::Zone* zone) {
  const std::vector<Prefix> before = std::exchange(vpc.status.public_prefixes, {});
  if (zone == nullptr || !zone->spec.internet) return std::nullopt;
  std::optional<Ready> refusal;
  for (const api::HostPrefix& host : vpc.host_prefixes()) {
    for (const Prefix& prefix : host.prefixes) {
      if (!any_contains(zone->spec.internet->ipv6_pool, prefix)) continue;
      if (std::ranges::count(before, prefix) == 0) {
        if (auto refused = refusal_of(prefix, vpc)) {
          refusal = std::move(refused);
          continue;
        }
        held_.emplace(prefix, vpc.meta.uid);
        claimed_.emplace(prefix, world_.tenant(vpc.meta.id.space));
      }
      vpc.status.public_prefixes.push_back(prefix);
    }
  }
  return refusal;
}

}  // namespace nimbus::controller
