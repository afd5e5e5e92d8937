#include "controller/pools/capacity.h"

#include "controller/clusters/signals.h"
#include "controller/model/backend.h"
#include "controller/model/frozen.h"

namespace nimbus::controller {
namespace {

bool is_a_spare(const api::Machine& machine, const World& world, const Observed& observed) {
  const api::MachineStatus& status = machine.status;
  const ClusterView* view = observed.cluster(status.holder.cluster_id());
  const kube::Node* node = view != nullptr ? view->nodes.find(machine.meta.id.name) : nullptr;
  const api::Zone* zone = world.zone(machine.spec.zone);
  if (zone == nullptr || is_frozen(machine, world)) return false;
  for (const api::Maintenance& maintenance : world.maintenances)
    if (is_covered_by(maintenance, machine)) return false;
  if (node != nullptr && (is_set_aside(*node) || !severe_faults_of(*node, *zone).empty()))
    return false;
  return machine.is_managed() && !machine.meta.deleting && machine.spec.tenant.empty() &&
         !machine.spec.pool && status.state == api::State::ready && status.steps.empty() &&
         status.ready.ok && flapping_links(machine, world).empty();
}

}  // namespace

Capacity::Capacity(const World& world, const Observed& observed, const Quotas& quotas) {
  for (const api::Cluster& cluster : world.clusters) {
    const api::Zone* zone = world.zone_of(cluster);
    if (zone == nullptr || cluster.meta.deleting) continue;
    const auto account = [&](const api::Allowance& allowance) -> Account& {
      return stocks_[{zone->meta.id.name, allowance.instance_type}]
          .accounts[cluster.meta.id.namespace_name];
    };
    for (const api::Allowance& quota : cluster.spec.quota) {
      std::optional<int>& sum = account(quota).quota.at(quota.is_spot ? 1 : 0);
      sum = sum.value_or(0) + quota.nodes;
    }
    for (const api::Allowance& reserved : cluster.spec.reservation)
      account(reserved).unclaimed += reserved.nodes;
  }
  for (const api::Tenant& tenant : world.tenants) {
    const std::string& name = tenant.meta.id.name;
    totals_[name] = {quotas.machines_of(name), !quotas.has_quotas_by_type(name)};
  }
  for (const api::Machine& machine : world.machines) add(machine, world, observed);
  charge_returns(world, quotas);
}

// Erasing and testing take long, so a tenant that keeps swapping Machines could tie up every spare.
void Capacity::charge_returns(const World& world, const Quotas& quotas) {
  std::map<std::string, int64_t> counts;
  for (const api::Machine& machine : world.machines) {
    const auto& [tenant, is_spot, suspicion] = machine.status.returning;
    if (tenant.empty() || tenant == machine.spec.tenant || machine.status.holder.is_a_tenant())
      continue;
    if (++counts[tenant] <= quotas.of(tenant, quota::machines_under_test)) continue;
    ++stocks_[{api::zone_object_name(machine.spec.zone), machine.spec.instance_type}]
          .accounts[tenant]
          .used.at(is_spot ? 1 : 0);
    ++totals_[tenant].used;
  }
}

void Capacity::add(const api::Machine& machine, const World& world, const Observed& observed) {
  Stock& stock = stocks_[{api::zone_object_name(machine.spec.zone), machine.spec.instance_type}];
  stock.has_any |= !api::is_parked(machine.status.state);
  if (is_a_spare(machine, world, observed)) stock.spares.push_back(&machine);
  stock.has_some_held_by_a_fabric |= machine.status.state == api::State::ready &&
                                     machine.is_managed() && machine.spec.tenant.empty() &&
                                     !machine.status.checks[Check::fabric_membership].passes();
  if (!machine.spec.cluster.empty()) stock.clusters[machine.cluster_id()].push_back(&machine);

  const bool is_spot = machine.spec.pool && machine.spec.pool->is_spot;
  const api::Holder& holder = machine.status.holder;
  for (const std::string& tenant :
       std::set{machine.spec.tenant, holder.is_a_tenant() ? holder.tenant : ""}) {
    if (tenant.empty()) continue;
    Account& account = stock.accounts[tenant];
    ++account.used.at(is_spot ? 1 : 0);
    ++totals_[tenant].used;
    if (!is_spot && !machine.status.disruption.is_replaced()) --account.unclaimed;
  }
}

Capacity::Stock& Capacity::stock_of(const Pool& pool) const {
  return stocks_[{pool.site.zone.meta.id.name, pool.spec().instance_type}];
}

Capacity::Account& Capacity::account_of(const Pool& pool) const {
  return stock_of(pool).accounts[pool.site.cluster.meta.id.namespace_name];
}

std::optional<int> Capacity::headroom(const std::string& tenant, Stock& stock, bool is_spot,
                                      bool may_be_of_any_type) const {
  const Account& account = stock.accounts[tenant];
  const size_t kind = is_spot ? 1 : 0;
  const Total& total = totals_[tenant];
  const auto left = static_cast<int>(total.quota.value_or(INT32_MAX) - total.used);
  if (const auto of_type = account.quota.at(kind))
    return std::min(*of_type - account.used.at(kind), left);
  return total.allows_any_type && may_be_of_any_type ? std::optional(left) : std::nullopt;
}

std::optional<int> Capacity::headroom(const Pool& pool) const {
  const api::Cluster& cluster = pool.site.cluster;
  return headroom(cluster.meta.id.namespace_name, stock_of(pool), pool.spec().is_spot,
                  cluster.is_hosted());
}

void Capacity::queue(const Pool& pool, int nodes) {
  account_of(pool).used.at(pool.spec().is_spot ? 1 : 0) += nodes;
  totals_[pool.site.cluster.meta.id.namespace_name].used += nodes;
}

int Capacity::available(const Stock& stock, int reserved_for_it) {
  const auto spares = static_cast<int>(stock.spares.size());
  int unreserved = spares;
  for (const auto& [tenant, account] : stock.accounts) unreserved -= std::max(account.unclaimed, 0);
  return std::min(spares, std::max(reserved_for_it, 0) + std::max(unreserved, 0));
}

int Capacity::available(const Pool& pool, bool on_demand) const {
  return available(stock_of(pool), on_demand ? 0 : account_of(pool).unclaimed);
}

Machines Capacity::spares(const Pool& pool) const {
  Machines spares = stock_of(pool).spares;
  std::erase_if(spares, [&](const api::Machine* machine) {
    return !tenancy_obstacle(*machine, pool.site.cluster.meta.id.namespace_name, pool.site.world)
                .empty();
  });
  return spares;
}

bool Capacity::has_spares_held_by_a_fabric(const Pool& pool) const {
  return stock_of(pool).has_some_held_by_a_fabric;
}

const Machines& Capacity::neighbours(const Pool& pool) {
  return stock_of(pool).clusters[pool.site.cluster.meta.id];
}

bool Capacity::is_stocked(const Pool& pool) const { return stock_of(pool).has_any; }

tl::expected<const api::Machine*, Ready> Capacity::take_one(const std::string& tenant,
                                                            const api::Zone& zone,
                                                            const std::string& instance_type,
                                                            const World& world) {
  Stock& stock = stocks_[{zone.meta.id.name, instance_type}];
  if (headroom(tenant, stock, false, true).value_or(0) <= 0)
    return tl::unexpected(
        not_ready("QuotaExceeded", "the tenant's quota allows no more of {}; ask the platform team",
                  instance_type));
  Account& account = stock.accounts[tenant];
  // One that waits counts too, as a pool's queued Nodes do.
  ++account.used.front();
  ++totals_[tenant].used;
  const auto spare = std::ranges::find_if(stock.spares, [&](const api::Machine* machine) {
    return tenancy_obstacle(*machine, tenant, world).empty();
  });
  if (spare == stock.spares.end() || available(stock, account.unclaimed) == 0)
    return tl::unexpected(not_ready("Queued", "no {} is spare", instance_type));
  const api::Machine* taken = *spare;
  stock.spares.erase(spare);
  --account.unclaimed;
  return taken;
}

void Capacity::take(Pool& pool, const Machines& machines, bool on_demand) {
  Stock& stock = stock_of(pool);
  for (const api::Machine* machine : machines) {
    std::erase(stock.spares, machine);
    stock.clusters[pool.site.cluster.meta.id].push_back(machine);
    pool.orders.push_back(machine);
    queue(pool, 1);
    if (!on_demand) --account_of(pool).unclaimed;
  }
}

}  // namespace nimbus::controller
