#include "controller/internet/allocator.h"

namespace nimbus::controller {
namespace {

// Until `visit` returns false.
void visit_blocks(const Allocator::Request& request,
                  const std::function<bool(const config::NatBlock&)>& visit) {
  const auto ranges = request.ports == 0 ? std::vector{whole({}).ports} : nat_ranges(request.ports);
  for (const Prefix& pool : request.pools) {
    for (Ip address = pool.first(); address <= pool.last(); address = address + 1) {
      if (!is_usable(address.v4(), pool) || (request.may_use && !request.may_use(address.v4())))
        continue;
      for (const config::PortRange& ports : ranges)
        if (!visit({address.v4(), ports})) return;
    }
  }
}

}  // namespace

void Allocator::load() {
  quotas_.emplace(world_);
  ledgers_ = read_ledgers(world_);
  for (const auto& [name, record] : plan_address_records(world_, now_)) {
    const api::Zone* zone = world_.zone(record.zone);
    if (!record.prefix.is_v4() || zone == nullptr || !zone->spec.internet) continue;
    const bool is_in_a_pool = any_contains(zone->spec.internet->pools(), record.prefix);
    std::vector<api::Grant>& last = last_grants_[{record.zone, record.prefix.first().v4()}];
    for (const api::Grant& grant : record.grants) {
      std::erase_if(last, [&](const api::Grant& earlier) { return earlier.ports == grant.ports; });
      last.push_back(grant);
    }
    for (const api::Grant& grant : last) {
      Usage& usage = usage_[{grant.tenant, grant.ports.has_value()}];
      if (!grant.until || (is_in_a_pool && is_held_or_resting(grant, zone, now_)))
        ++(grant.until ? usage.resting : usage.held);
    }
  }
  // Each Machine's first block is outside the quota.
  for (const auto& [dpu, binding] : world_.live_bindings())
    if (binding.interface().primary && !binding.nat_blocks().empty())
      --usage_[{world_.tenant(binding.attachment.space), true}].held;
}

std::optional<Allocator::Past> Allocator::past_of(const config::NatBlock& block,
                                                  const api::Zone& zone,
                                                  const api::Tenant& tenant) {
  if (!ledgers_[zone.meta.id.name].is_free(block)) return std::nullopt;
  Past past;
  for (const api::Grant& grant : last_grants_[{zone.meta.id.name, block.address}]) {
    if (grant.ports && !block.overlaps({block.address, *grant.ports})) continue;
    const bool rests = is_held_or_resting(grant, &zone, now_);
    if (rests && grant.tenant != tenant) return std::nullopt;
    if (grant.until && is_of_a_spare(grant)) continue;
    past = {std::max(past.released, grant.until.value_or(now_)), past.rests || rests};
  }
  return past;
}

Allocator::Candidates Allocator::candidates_for(const Request& request, bool wants_own) {
  const api::Tenant tenant = world_.tenant(request.tenant);
  Candidates best;
  WallTime own_since = WallTime::max();
  WallTime rested_since = WallTime::max();
  visit_blocks(request, [&](const config::NatBlock& block) {
    const auto past = past_of(block, request.zone, tenant);
    if (!past) return true;
    if (WallTime& since = past->rests ? own_since : rested_since; past->released < since) {
      since = past->released;
      (past->rests ? best.own : best.rested) = block;
    }
    return rested_since != WallTime::min() || (wants_own && !best.own);
  });
  return best;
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
  ledgers_[request.zone.meta.id.name].add(block);
  if (takes_own) --usage.resting;
  if (!request.ignores_quota) ++usage.held;
  return block;
}

}  // namespace nimbus::controller
