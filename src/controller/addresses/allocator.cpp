#include "controller/addresses/allocator.h"

namespace nimbus::controller {

std::optional<Ip4> Allocator::FreeBlocks::next_address(const std::vector<Prefix>& pools) {
  for (; next_pool < pools.size(); ++next_pool, next_offset = 0)
    for (const Prefix& pool = pools[next_pool]; pool.first() + next_offset <= pool.last();)
      if (const Ip4 address = (pool.first() + next_offset++).v4(); is_usable(address, pool))
        return address;
  return std::nullopt;
}

void Allocator::load(const api::AddressRecord::Spec& record) {
  if (!record.prefix.is_v4()) return;
  const api::Zone* zone = world_.zone(record.zone);
  if (zone == nullptr || !zone->spec.internet) return;
  std::vector<api::Grant>& last = last_grants_[{record.zone, record.prefix.first().v4()}];
  for (const api::Grant& grant : record.grants) {
    std::erase_if(last, [&](const api::Grant& earlier) { return earlier.ports == grant.ports; });
    last.push_back(grant);
  }
  for (const api::Grant& grant : last) {
    if (!world_.scope.includes(grant.tenant.name)) continue;
    Usage& usage = usage_[{grant.tenant, grant.ports.has_value()}];
    if (!grant.until)
      ++usage.held;
    else if (any_contains(zone->spec.internet->pools(), record.prefix) &&
             is_held_or_resting(grant, zone, now_))
      ++usage.resting;
  }
}

void Allocator::load() {
  quotas_.emplace(world_);
  allocations_ = read_allocations(world_);
  const AddressRecords planned = plan_address_records(world_, now_);
  for (const auto& [name, record] : planned) load(record);
  for (const api::AddressRecord& stored : world_.address_records)
    if (!planned.contains(stored.meta.id.name)) load(stored.spec);
  // Each Machine's first block is outside the quota.
  for (const auto& [dpu, binding] : world_.live_bindings_in_scope())
    if (binding.interface().primary && !binding.nat_blocks().empty())
      --usage_[{world_.tenant(binding.attachment.namespace_name), true}].held;
}

std::optional<Allocator::Past> Allocator::past_of(const config::NatBlock& block,
                                                  const api::Zone& zone) {
  if (!allocations_[zone.meta.id.name].is_free(block)) return std::nullopt;
  Past past;
  for (const api::Grant& grant : last_grants_[{zone.meta.id.name, block.address}]) {
    if (grant.ports && !block.overlaps({block.address, *grant.ports})) continue;
    if (is_held_or_resting(grant, &zone, now_)) {
      if (past.rests_for && past.rests_for != grant.tenant) return std::nullopt;
      past.rests_for = grant.tenant;
    }
    if (grant.until && is_of_a_spare(grant)) continue;
    past.released = std::max(past.released, grant.until.value_or(now_));
  }
  return past;
}

const Allocator::Queue::value_type* Allocator::first_in(Queue& queue, const Request& request) {
  const Allocations& allocations = allocations_[request.zone.meta.id.name];
  std::optional<Ip4> refused;  // An address's blocks mostly follow each other.
  for (auto at = queue.begin(); at != queue.end();) {
    const config::NatBlock& block = at->second;
    if (!allocations.is_free(block)) {
      at = queue.erase(at);
      continue;
    }
    if (block.address != refused && (!request.may_use || request.may_use(block.address)))
      return &*at;
    refused = block.address;
    ++at;
  }
  return nullptr;
}

Allocator::Candidates Allocator::candidates_for(const Request& request, bool wants_own) {
  const api::TenantId tenant = world_.tenant(request.tenant);
  FreeBlocks& free = free_[{request.zone.meta.id.name, request.pools, request.ports}];
  const auto* rested = first_in(free.rested, request);
  bool has_unused = rested != nullptr && rested->first == WallTime::min();
  bool has_own = first_in(free.resting[tenant], request) != nullptr;
  const auto ranges = request.ports == 0 ? std::vector{whole({}).ports} : nat_ranges(request.ports);
  while (!has_unused || (wants_own && !has_own)) {
    const auto address = free.next_address(request.pools);
    if (!address) break;
    const bool may_use = !request.may_use || request.may_use(*address);
    for (const config::PortRange& ports : ranges) {
      const config::NatBlock block{*address, ports};
      const auto past = past_of(block, request.zone);
      if (!past) continue;
      (past->rests_for ? free.resting[*past->rests_for] : free.rested)
          .emplace(past->released, block);
      has_unused |= may_use && past->released == WallTime::min();
      has_own |= may_use && past->rests_for == tenant;
    }
  }
  const auto first_block = [&](Queue& queue) {
    const auto* first = first_in(queue, request);
    return first != nullptr ? std::optional(first->second) : std::nullopt;
  };
  return {first_block(free.rested), first_block(free.resting[tenant])};
}

tl::expected<config::NatBlock, Ready> Allocator::take(const Request& request) {
  if (!quotas_) load();
  const bool is_block = request.ports != 0;
  const char* quota_name = is_block ? quota::nat_blocks : quota::public_ips;
  const int64_t quota = quotas_->of(request.tenant, quota_name);
  Usage& usage = usage_[{world_.tenant(request.tenant), is_block}];
  const auto refusal = [&] {
    return tl::unexpected(
        not_ready(over_quota,
                  "the quota {} is {}, and counts what was given up lately; ask the platform team",
                  quota_name, quota));
  };
  if (!request.ignores_quota && usage.held >= quota) return refusal();

  const bool has_room = usage.held + usage.resting < quota;
  const auto [rested, own] = candidates_for(request, !has_room && usage.resting > 0);
  const bool takes_own = own && (!has_room || !rested);
  if (!takes_own && !rested)
    return tl::unexpected(not_ready(exhausted, "no address is free in {}", join(request.pools)));
  if (!takes_own && !has_room && !request.ignores_quota) return refusal();

  const config::NatBlock block = takes_own ? *own : *rested;
  allocations_[request.zone.meta.id.name].add(block);
  if (takes_own) --usage.resting;
  if (!request.ignores_quota) ++usage.held;
  return block;
}

}  // namespace nimbus::controller
