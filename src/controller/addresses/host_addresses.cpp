#include "controller/addresses/host_addresses.h"

#include "base/text.h"

namespace nimbus::controller {
namespace {

using api::HostPrefix;

unsigned block_length(const HostPrefix& host, const Prefix& pool, const api::Zone& zone) {
  if (host.type == HostPrefix::Type::primary)
    return pool.is_v4() ? zone.spec.primary_prefix_length : 127;
  return host.block_length.value_or(std::max(pool.length(), pool.is_v4() ? 28U : 64U));
}

// A block of two addresses has neither a network nor a broadcast address (RFC 3021, RFC 6164).
Ip first_usable(const Prefix& block) { return block.first() + (block.host_bits() > 1 ? 1 : 0); }

Ip gateway_of(const Prefix& block, HostPrefix::GatewayPolicy policy) {
  if (policy == HostPrefix::GatewayPolicy::eui64) return eui64_address(block, config::gateway_mac);
  if (policy != HostPrefix::GatewayPolicy::last_ip) return first_usable(block);
  const bool has_broadcast = block.is_v4() && block.host_bits() > 1;
  return {block.family(), block.last().number() - (has_broadcast ? 1 : 0)};
}

void add_block(config::Interface& interface, const HostPrefix& host, const Prefix& block) {
  if (host.type == HostPrefix::Type::primary)
    interface.addresses.push_back({first_usable(block) + 1, block, first_usable(block)});
  else if (host.type == HostPrefix::Type::routed)
    interface.routed.push_back(block);
  else
    interface.attached.push_back({block, gateway_of(block, host.gateway_policy)});
}

bool has_share(const config::Interface& interface, const std::vector<Prefix>& pools) {
  for (const Prefix& held : interface.prefixes())
    for (const Prefix& pool : pools)
      if (pool.contains(held)) return true;
  return false;
}

}  // namespace

std::optional<Prefix> first_free_block(const Prefix& pool, unsigned length,
                                       const std::set<Prefix>& taken) {
  if (length < pool.length() || length > bits_in(pool.family())) return std::nullopt;
  Prefix candidate(pool.first(), length);
  for (auto held = taken.lower_bound(pool); held != taken.end(); ++held) {
    if (held->first() > candidate.last()) break;
    if (!held->overlaps(candidate)) continue;
    const Ip end = std::max(held->last(), candidate.last());
    if (end >= pool.last()) return std::nullopt;
    candidate = Prefix(end + 1, length);
  }
  return candidate;
}

Result<config::Interface> with_addresses(config::Interface interface, const api::Vpc& vpc,
                                         const std::vector<HostPrefix>& shares,
                                         const api::Zone& zone, const std::set<Prefix>& taken) {
  for (const HostPrefix& host : shares) {
    for (const Family family : {Family::v4, Family::v6}) {
      std::vector<Prefix> pools = host.prefixes;
      std::erase_if(pools, [&](const Prefix& pool) { return pool.family() != family; });
      if (pools.empty() || has_share(interface, pools)) continue;
      std::optional<Prefix> block;
      for (const Prefix& pool : pools)
        if (!block) block = first_free_block(pool, block_length(host, pool, zone), taken);
      if (!block)
        return error(
            "spec.vpc: host prefix '{}' ({}) of VPC {} is full: it has no /{} left; detach another "
            "Machine or use a larger VPC",
            host.name, join(pools), vpc.meta.id.name, block_length(host, pools.front(), zone));
      add_block(interface, host, *block);
    }
  }
  return interface;
}

}  // namespace nimbus::controller
