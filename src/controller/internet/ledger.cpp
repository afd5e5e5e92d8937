#include "controller/internet/ledger.h"

namespace nimbus::controller {
namespace {

constexpr size_t first_nat_port = 1024;

// Some networks take an address that ends in 0 or 255 for a subnet's, so those are passed over.
template <class Try>
auto first_in(const std::vector<Prefix>& pool, Try attempt) -> decltype(attempt(Ip4())) {
  for (const Prefix& prefix : pool) {
    for (Ip address = prefix.first(); address <= prefix.last(); address = address + 1) {
      const uint8_t last_byte = address.v4().bytes[3];
      if (prefix.host_bits() > 0 && (last_byte == 0 || last_byte == 255)) continue;
      if (const auto found = attempt(address.v4())) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

void Ledger::add(const api::Dpu::Spec& dpu) {
  for (const api::Binding& binding : dpu.bindings) {
    const config::Interface& interface = binding.interface();
    if (interface.nat) add(*interface.nat);
    if (interface.public_address) add(whole(*interface.public_address));
    for (const config::SharedAddress& shared : interface.shared) add(shared);
  }
  for (const api::Withdrawal& withdrawal : dpu.withdrawals) add(withdrawal.block);
}

bool Ledger::is_free(const config::NatBlock& block) const {
  const auto held = blocks_.find(block.address);
  if (held == blocks_.end()) return true;
  return held->second.size() < most_holders && std::ranges::none_of(
                                                   held->second,
                                                   [&](const config::PortRange& ports) {
                                                     return block.overlaps({block.address, ports});
                                                   });
}

std::optional<Ip4> Ledger::next_address(const std::vector<Prefix>& pool) const {
  return first_in(pool, [&](Ip4 address) {
    return blocks_.contains(address) ? std::nullopt : std::optional(address);
  });
}

std::optional<config::NatBlock> Ledger::next_block(const std::vector<Prefix>& pool,
                                                   size_t ports) const {
  return first_in(pool, [&](Ip4 address) -> std::optional<config::NatBlock> {
    for (size_t first = first_nat_port; first + ports - 1 <= UINT16_MAX; first += ports) {
      const config::NatBlock block{
          address, {static_cast<uint16_t>(first), static_cast<uint16_t>(first + ports - 1)}};
      if (is_free(block)) return block;
    }
    return std::nullopt;
  });
}

std::map<std::string, Ledger> read_ledgers(const World& world) {
  std::map<std::string, Ledger> ledgers;
  for (const api::Dpu& dpu : world.dpus) ledgers[dpu.spec.zone].add(dpu.spec);
  for (const api::PublicIp& ip : world.public_ips)
    if (ip.status.address) ledgers[ip.status.zone].add(whole(*ip.status.address));
  for (const api::Cluster& cluster : world.clusters)
    if (const api::Zone* zone = world.zone_of(cluster))
      for (const api::LoadBalancer& balancer : cluster.status.load_balancers)
        ledgers[zone->meta.id.name].add(balancer.shared);
  return ledgers;
}

}  // namespace nimbus::controller
