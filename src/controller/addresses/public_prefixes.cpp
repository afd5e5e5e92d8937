#include "controller/addresses/public_prefixes.h"

#include "controller/addresses/overlap.h"
#include "controller/addresses/records.h"

namespace nimbus::controller {
namespace {

constexpr unsigned shortest = 48;  // So that no one VPC takes the pool.

}  // namespace

void PublicPrefixes::load() {
  quotas_.emplace(world_);
  for (const api::Vpc* vpc : world_.with_unconfirmed(world_.vpcs)) {
    for (const Prefix& prefix : vpc->status.public_prefixes) {
      held_[prefix].insert(vpc->meta.uid);
      claim(prefix, world_.tenant(vpc->meta.id.namespace_name));
    }
  }
  for (const api::Dpu* dpu : world_.with_unconfirmed(world_.dpus))
    for (const api::Binding& binding : dpu->spec.bindings)
      for (const Prefix& prefix : binding.interface().public_prefixes)
        held_[prefix].insert(binding.vpc_uid);
  for (const api::AddressRecord& record : world_.address_records)
    for (const api::Grant& grant : record.spec.grants)
      if (!grant.prefix.is_v4() && is_held_or_resting(grant, world_.zone(record.spec.zone), now_))
        claim(grant.prefix, grant.tenant);
}

void PublicPrefixes::claim(const Prefix& prefix, const api::TenantId& tenant) {
  if (claimed_[prefix].insert(tenant).second) used_[tenant] += weight_of(prefix);
}

std::optional<Ready> PublicPrefixes::refusal_of(const Prefix& prefix, const api::Vpc& vpc) const {
  const api::TenantId tenant = world_.tenant(vpc.meta.id.namespace_name);
  int64_t used = weight_of(prefix) + (used_.contains(tenant) ? used_.at(tenant) : 0);
  const auto is_of_another_vpc = [&](const Prefix&, const std::set<std::string>& uids) {
    return uids.size() > uids.count(vpc.meta.uid);
  };
  const auto is_of_another_tenant = [&](const Prefix& claimed, const std::set<api::TenantId>& by) {
    if (prefix.contains(claimed)) used -= weight_of(claimed);  // It is not to count twice.
    return by.size() > by.count(tenant);
  };
  if (prefix.length() < shortest || any_overlap(held_, prefix, is_of_another_vpc) ||
      any_overlap(claimed_, prefix, is_of_another_tenant))
    return not_ready("PublicPrefixTaken",
                     "spec.hostPrefixes: {} is in the Zone's public pool, but is taken, was "
                     "lately, or is larger than a /{}, so it stays off the Internet; use another",
                     prefix, shortest);
  if (const int64_t quota = quotas_->of(tenant.name, quota::ipv6_prefixes); used > quota)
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
        if (!quotas_) load();
        if (auto refused = refusal_of(prefix, vpc)) {
          refusal = std::move(refused);
          continue;
        }
        held_[prefix].insert(vpc.meta.uid);
        claim(prefix, world_.tenant(vpc.meta.id.namespace_name));
      }
      vpc.status.public_prefixes.push_back(prefix);
    }
  }
  return refusal;
}

}  // namespace nimbus::controller
