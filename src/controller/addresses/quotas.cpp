#include "controller/addresses/quotas.h"

#include "controller/addresses/allocations.h"

namespace nimbus::controller {
namespace {

constexpr int64_t spare_attachments = 256;  // Beyond those for each DPU that it holds.
constexpr int64_t attachments_for_a_dpu = 16;
constexpr int64_t usual_machines = 4;
constexpr int64_t usual_hosted_clusters = 4;

int64_t parts_in(const Prefix& pool, unsigned length) {
  return int64_t{1} << std::min(length - std::min(length, pool.length()), 32U);
}

int64_t parts_in(const std::vector<Prefix>& pools, unsigned length) {
  int64_t count = 0;
  for (const Prefix& pool : pools) count += parts_in(pool, length);
  return count;
}

// A quota is for all Zones together, so the smallest pool sets it.
kube::ResourceQuota::Amounts common_defaults(const World& world) {
  kube::ResourceQuota::Amounts amounts{{quota::vpcs, 64},
                                       {quota::policies, 200},
                                       {quota::traces, 64},
                                       {quota::public_ips, 256},
                                       {quota::nat_blocks, 4096},
                                       {quota::ipv6_prefixes, 4096},
                                       {quota::peerings, 256},
                                       {quota::orders, 1024},
                                       {quota::power_requests, 256},
                                       {quota::console_sessions, 64}};
  const auto cap = [&](const char* name, int64_t pool) {
    if (pool > 0) amounts[name] = std::clamp<int64_t>(pool / 4, 1, amounts[name]);
  };
  for (const api::Zone& zone : world.zones) {
    cap(quota::vpcs, int64_t{zone.spec.vnis.last} - zone.spec.vnis.first + 1);
    if (const auto& internet = zone.spec.internet) {
      cap(quota::public_ips, usable_addresses_in(internet->public_pool));
      cap(quota::nat_blocks,
          usable_addresses_in(internet->nat_pool) * std::ssize(nat_ranges(internet->nat_ports)));
      cap(quota::ipv6_prefixes, parts_in(internet->ipv6_pool, 56));
    }
  }
  for (const api::Fabric& fabric : world.fabrics)
    if (fabric.is_managed()) cap(quota::vpcs, fabric.spec.keys.last - fabric.spec.keys.first + 1);
  return amounts;
}

bool needs_a_quota(const kube::Namespace& ns) {
  const std::string& name = ns.meta.id.name;
  return !ns.meta.deleting && name != api::system_namespace && name != api::hosting_namespace &&
         !name.starts_with("kube-");
}

// Kubernetes refuses every object of a kind that is in a quota and that it does not count yet, as
// for 30 s after that kind is defined. A quota where no such objects are shows when it does.
bool are_all_kinds_counted(const World& world) {
  const kube::ResourceQuota* first =
      world.quotas.find(Name{api::heartbeat_namespace, quota::object_name});
  return first != nullptr && std::ranges::all_of(first->defaults, [&](const auto& one) {
           return !one.first.starts_with("count/") || first->used.contains(one.first);
         });
}

bool is_set_by_an_admin(const kube::ResourceQuota& stored, const std::string& name) {
  return stored.hard.contains(name) &&
         (!stored.defaults.contains(name) || stored.defaults.at(name) != stored.hard.at(name));
}

kube::ResourceQuota::Amounts declared_in(const api::Tenant* tenant) {
  kube::ResourceQuota::Amounts amounts;
  if (tenant == nullptr) return amounts;
  const api::TenantQuota& given = tenant->spec.quota;
  for (const auto& [name, amount] : {std::pair(quota::machines, given.machines),
                                     {quota::clusters, given.clusters},
                                     {quota::vpcs, given.vpcs},
                                     {quota::public_ips, given.public_addresses}})
    if (amount) amounts[name] = *amount;
  return amounts;
}

}  // namespace

int64_t weight_of(const Prefix& prefix) { return parts_in(prefix, 56); }

Quotas::Quotas(const World& world) : world_(world), common_(common_defaults(world)) {
  for (const api::Machine& machine : world.machines_in_scope()) {
    Holdings& held = holdings_[machine.spec.tenant];
    ++held.machines;
    for (const api::MachineDpu& dpu : machine.spec.dpus)
      held.interfaces += std::max(std::ssize(dpu.interfaces), attachments_for_a_dpu);
  }
  for (const api::Cluster* cluster : world.in_scope(world.clusters)) {
    Holdings& held = holdings_[cluster->meta.id.namespace_name];
    if (!cluster->is_hosted()) ++held.brought_clusters;
    for (const api::Allowance& allowance : cluster->spec.quota)
      held.machine_quota = held.machine_quota.value_or(0) + allowance.nodes;
  }
}

Quotas::Holdings Quotas::holdings_of(const std::string& tenant) const {
  return holdings_.contains(tenant) ? holdings_.at(tenant) : Holdings();
}

kube::ResourceQuota Quotas::wanted_for(const std::string& tenant) const {
  const Holdings held = holdings_of(tenant);
  const api::Tenant* declared = world_.tenants.find(tenant);
  const int64_t machine_quota = held.machine_quota.value_or(
      declared != nullptr ? declared->spec.quota.machines.value_or(0) : 0);
  const int64_t machines = std::min(std::max(held.machines, machine_quota),
                                    static_cast<int64_t>(world_.machines.size()));
  kube::ResourceQuota wanted{.meta = {.id = {tenant, quota::object_name}}, .defaults = common_};
  wanted.defaults[quota::attachments] = spare_attachments + held.interfaces;
  wanted.defaults[quota::machines_under_test] = std::max<int64_t>(machines / 4, 1);
  if (declared != nullptr) {
    wanted.defaults[quota::clusters] = held.brought_clusters + usual_hosted_clusters;
    if (!held.machine_quota) wanted.defaults[quota::machines] = usual_machines;
  }
  wanted.hard = wanted.defaults;
  if (const kube::ResourceQuota* stored = world_.quotas.find(wanted.meta.id))
    for (const auto& [name, amount] : stored->hard)
      if (is_set_by_an_admin(*stored, name)) wanted.hard[name] = amount;
  for (const auto& [name, amount] : declared_in(declared))
    wanted.hard[name] = wanted.defaults[name] = amount;
  return wanted;
}

int64_t Quotas::of(const std::string& tenant, const char* name) const {
  if (tenant == api::system_namespace) return INT32_MAX;
  if (const auto declared = declared_in(world_.tenants.find(tenant)); declared.contains(name))
    return declared.at(name);
  const kube::ResourceQuota* stored = world_.quotas.find(Name{tenant, quota::object_name});
  if (stored != nullptr && is_set_by_an_admin(*stored, name)) return stored->hard.at(name);
  const auto common = common_.find(name);
  return common != common_.end() ? common->second : wanted_for(tenant).hard.at(name);
}

std::optional<int64_t> Quotas::machines_of(const std::string& tenant) const {
  if (world_.tenants.find(tenant) == nullptr) return std::nullopt;
  const kube::ResourceQuota::Amounts hard = wanted_for(tenant).hard;
  return hard.contains(quota::machines) ? std::optional(hard.at(quota::machines)) : std::nullopt;
}

bool Quotas::has_quotas_by_type(const std::string& tenant) const {
  return holdings_of(tenant).machine_quota.has_value();
}

std::vector<kube::ResourceQuota> Quotas::changes() const {
  std::vector<kube::ResourceQuota> changes;
  const bool are_counted = are_all_kinds_counted(world_);
  for (const kube::Namespace& ns : world_.namespaces) {
    if (!world_.scope.includes(ns.meta.id.name) || !needs_a_quota(ns) ||
        (!are_counted && ns.meta.id.name != api::heartbeat_namespace))
      continue;
    kube::ResourceQuota wanted = wanted_for(ns.meta.id.name);
    const kube::ResourceQuota* stored = world_.quotas.find(wanted.meta.id);
    if (stored == nullptr || stored->hard != wanted.hard || stored->defaults != wanted.defaults)
      changes.push_back(std::move(wanted));
  }
  return changes;
}

}  // namespace nimbus::controller
