#include "controller/addresses/allocations.h"

namespace nimbus::controller {
namespace {

std::map<std::string, Allocations> read_dpus(const World& world) {
  std::map<std::string, Allocations> by_zone;
  for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus))
    by_zone[dpu->spec.zone].add(dpu->spec);
  return by_zone;
}

}  // namespace

int64_t usable_addresses_in(const std::vector<Prefix>& pools) {
  int64_t count = 0;
  for (const Prefix& pool : pools) {
    const int64_t size = int64_t{1} << pool.host_bits();
    if (size >= 256)
      count += size / 256 * 254;
    else
      count +=
          size - (is_usable(pool.first().v4(), pool) && is_usable(pool.last().v4(), pool) ? 0 : 1);
  }
  return count;
}

std::vector<config::PortRange> nat_ranges(size_t ports_in_a_block) {
  std::vector<config::PortRange> ranges;
  for (size_t first = 1024;
       first + ports_in_a_block - 1 <= UINT16_MAX && ranges.size() < limits::max_nat_holders;
       first += ports_in_a_block)
    ranges.push_back(
        {static_cast<uint16_t>(first), static_cast<uint16_t>(first + ports_in_a_block - 1)});
  return ranges;
}

// An unconfirmed object repeats most of what the stored one holds.
void Allocations::add(const config::NatBlock& block) {
  std::vector<config::PortRange>& held = blocks_[block.address];
  if (std::ranges::find(held, block.ports) == held.end()) held.push_back(block.ports);
}

void Allocations::add(const api::Dpu::Spec& dpu) {
  for (const api::Binding& binding : dpu.bindings) {
    const config::Interface& interface = binding.interface();
    for (const config::NatBlock& block : binding.nat_blocks()) add(block);
    if (interface.public_address) add(whole(*interface.public_address));
    for (const config::SharedAddress& shared : interface.shared) add(shared);
  }
  for (const api::Withdrawal& withdrawal : dpu.withdrawals) add(withdrawal.block);
}

bool Allocations::overlaps(const config::NatBlock& block) const {
  const auto held = blocks_.find(block.address);
  return held != blocks_.end() &&
         std::ranges::any_of(held->second, [&](const config::PortRange& ports) {
           return block.overlaps({block.address, ports});
         });
}

bool Allocations::is_free(const config::NatBlock& block) const {
  const auto held = blocks_.find(block.address);
  return held == blocks_.end() ||
         (held->second.size() < limits::max_nat_holders && !overlaps(block));
}

Allocations& AllocationsOnDpus::in(const std::string& zone) {
  if (!by_zone_) by_zone_ = read_dpus(world_);
  return (*by_zone_)[zone];
}

std::map<std::string, Allocations> read_allocations(const World& world) {
  std::map<std::string, Allocations> by_zone = read_dpus(world);
  for (const api::PublicIp* ip : world.with_unconfirmed(world.public_ips))
    if (ip->status.address) by_zone[ip->status.zone].add(whole(*ip->status.address));
  for (const api::Cluster* cluster : world.with_unconfirmed(world.clusters))
    if (const api::Zone* zone = world.zone_of(*cluster))
      for (const api::LoadBalancer& balancer : cluster->status.load_balancers)
        by_zone[zone->meta.id.name].add(balancer.shared);
  return by_zone;
}

}  // namespace nimbus::controller
