#include "controller/internet/public_prefixes.h"

namespace nimbus::controller {
namespace {

constexpr unsigned shortest = 48;  // So that no one VPC takes the pool.

}  // namespace

PublicPrefixes::PublicPrefixes(const World& world) {
  for (const api::Vpc& vpc : world.vpcs)
    for (const Prefix& prefix : vpc.status.public_prefixes)
      held_.emplace_back(prefix, vpc.meta.uid);
  for (const api::Dpu& dpu : world.dpus)
    for (const api::Binding& binding : dpu.spec.bindings)
      for (const Prefix& prefix : binding.interface().public_prefixes)
        held_.emplace_back(prefix, binding.vpc_uid);
}

std::optional<Ready> PublicPrefixes::grant(api::Vpc& vpc, const api::Zone* zone) {
  const std::vector<Prefix> before = std::exchange(vpc.status.public_prefixes, {});
  if (zone == nullptr || !zone->spec.internet) return std::nullopt;
  std::optional<Ready> refusal;
  for (const api::HostPrefix& host : vpc.host_prefixes()) {
    for (const Prefix& prefix : host.prefixes) {
      if (!any_contains(zone->spec.internet->ipv6_pool, prefix)) continue;
      const auto is_a_rival = [&](const auto& one) {
        return one.second != vpc.meta.uid && one.first.overlaps(prefix);
      };
      if (std::ranges::count(before, prefix) == 0) {
        if (prefix.length() < shortest || std::ranges::any_of(held_, is_a_rival)) {
          refusal = not_ready("PublicPrefixTaken",
                              "spec.hostPrefixes: {} is in the Zone's public pool, but is taken or "
                              "larger than a /{}, so it stays off the Internet; use another",
                              prefix, shortest);
          continue;
        }
        held_.emplace_back(prefix, vpc.meta.uid);
      }
      vpc.status.public_prefixes.push_back(prefix);
    }
  }
  return refusal;
}

}  // namespace nimbus::controller
