// What must hold at each write of a Machine.
#include "controller/clusters/pods.h"
#include "simulated_pools.h"

namespace nimbus::controller {

using api::State;

// A pool gains a Machine only by a new claim. So if each is within bounds, a pool can be over them
// only because they have since been lowered, and it is shrinking.
void SimulatedPools::check_claims(const api::Machine& before, const api::Machine& after) {
  const api::PoolClaim* claim = after.pool_claim();
  const std::string& name = after.meta.id.name;
  if (claim == nullptr || before.spec.pool == after.spec.pool) return;
  if (!before.spec.tenant.empty() || before.status.holder.is_a_tenant())
    fail("{} has two owners", name);

  const api::NodePool& pool = *observed_.cluster(claim->cluster)->pool_of(claim);
  const auto claimed = claimed_by(pool);
  const auto prefills = std::ranges::count_if(
      claimed, [](const api::Machine* one) { return one->status.disruption.is_prefilling(); });
  if (std::ssize(claimed) > pool.spec.target + prefills || prefills > 4)
    fail("with {}, pool {} holds {} for a target of {} and {} prefills", name, claim->pool,
         claimed.size(), pool.spec.target, prefills);

  int held = 0;
  for (const api::Machine& machine : machines_seen)
    if (machine.spec.tenant == after.spec.tenant &&
        machine.spec.instance_type == after.spec.instance_type &&
        (machine.spec.pool && machine.spec.pool->is_spot) == claim->is_spot)
      ++held;
  for (const api::Allowance& quota : world.clusters.find(claim->cluster)->spec.quota)
    if (quota.instance_type == after.spec.instance_type && quota.is_spot == claim->is_spot &&
        held < quota.nodes)
      return;
  fail("{} takes {} over its quota", name, after.spec.tenant);
}

void SimulatedPools::check_departure(const api::Machine& before, const api::Machine& after) {
  const api::PoolClaim* claim = before.pool_claim();
  if (claim == nullptr || !before.status.holder.is_a_tenant()) return;
  const std::string& name = after.meta.id.name;
  const ClusterView* seen = observed_.cluster(claim->cluster);
  const bool leaves = before.status.state != State::release && after.status.state == State::release;
  const bool has_failed_to_boot =
      after.status.is_suspect() && before.status.state != State::production;
  if (leaves && seen == nullptr && !has_failed_to_boot)
    fail("{} is taken from a cluster that cannot be seen", name);
  const api::NodePool* pool = seen != nullptr ? seen->pool_of(claim) : nullptr;
  if (pool == nullptr) return;

  const auto claimed = claimed_by(*pool);
  const auto cordoned = std::ranges::count_if(
      claimed, [](const api::Machine* one) { return !one->status.disruption.faults.empty(); });
  const int percent = world.clusters.find(claim->cluster)->spec.max_cordoned_percent;
  if (before.status.disruption.faults.empty() && !after.status.disruption.faults.empty() &&
      cordoned > std::max<ptrdiff_t>(1, size_at_start_.at(claim->pool_uid) * percent / 100))
    fail("with {}, faults have {} of the {} Nodes of pool {}", name, cordoned, claimed.size(),
         claim->pool);

  const bool is_of_a_broken_rack =
      pool->spec.is_of_racks() && after.status.disruption.removal == api::Disruption::Removal::now;
  if (leaves && !after.status.is_suspect() && !pool->spec.drains_busy && !pool->meta.deleting &&
      !is_of_a_broken_rack && node(name) != nullptr &&
      work_by_node(cluster_of(before).pods, {}, now).contains(name))
    fail("{} is busy, and goes under IdleOnly", name);
}

}  // namespace nimbus::controller
