#include "controller/addresses/records.h"

#include "controller/addresses/allocations.h"

namespace nimbus::controller {
namespace {

using api::Grant;

constexpr size_t max_grants = 1024;
// Nobody publishes a NAT block, so it need only outlast the connections that used it.
constexpr Duration max_rest_of_block = 5min;

// What the tenants in scope hold now, by the record's name.
class Holdings {
 public:
  Holdings(const World& world, WallTime now) : world_(world), now_(now) {
    for (const api::PublicIp* ip : world.in_scope(world.public_ips))
      if (ip->status.address)
        add(ip->status.zone, ip->meta.id, "PublicIP", Prefix::host(*ip->status.address));
    for (const api::Cluster* cluster : world.in_scope(world.clusters)) add(*cluster);
    for (const api::Vpc* vpc : world.in_scope(world.vpcs))
      for (const Prefix& prefix : vpc->status.public_prefixes)
        add(api::zone_object_name(vpc->spec.zone), vpc->meta.id, "VPC", prefix);
    for (const api::Dpu& dpu : world.dpus_in_scope())
      for (const api::Binding& binding : dpu.spec.bindings)
        for (const config::NatBlock& block : binding.nat_blocks())
          add(dpu.spec.zone, binding.attachment, "VPCAttachment", Prefix::host(block.address),
              block.ports);
  }

  AddressRecords take() { return std::move(held_); }

 private:
  void add(const api::Cluster& cluster) {
    const api::Zone* zone = world_.zone_of(cluster);
    for (const api::LoadBalancer& balancer : cluster.status.load_balancers)
      if (zone != nullptr && balancer.shared.is_public)
        add(zone->meta.id.name,
            {cluster.meta.id.namespace_name,
             cluster.meta.id.name + "/" + excerpt(balancer.service, 130)},
            "Service", Prefix::host(balancer.shared.address));
  }

  void add(const std::string& zone, const Name& holder, const char* kind, const Prefix& prefix,
           std::optional<config::PortRange> ports = {}) {
    if (!world_.is_in_scope(holder)) return;
    api::AddressRecord::Spec& record = held_[api::AddressRecord::name_of(zone, prefix)];
    record.zone = zone;
    record.prefix = api::AddressRecord::prefix_for(prefix);
    record.grants.push_back({world_.tenant(holder.namespace_name),
                             fmt::format("{} {}", kind, holder.name), prefix, ports, now_});
  }

  const World& world_;
  WallTime now_;
  AddressRecords held_;
};

// A Binding may outlast its Namespace, so the UID is not compared.
bool is_same_holding(const Grant& one, const Grant& other) {
  return one.prefix == other.prefix && one.ports == other.ports &&
         one.tenant.name == other.tenant.name && one.holder == other.holder;
}

// `on_dpus` has what a DPU has yet to confirm that it has given up.
void update(api::AddressRecord::Spec& record, std::vector<Grant> held, AllocationsOnDpus& on_dpus,
            const Scope& scope, WallTime now) {
  for (Grant& grant : record.grants) {
    if (grant.until || !scope.includes(grant.tenant.name) ||
        std::erase_if(held, [&](const Grant& one) { return is_same_holding(one, grant); }) > 0)
      continue;
    const bool has_later_grant =
        std::ranges::any_of(held, [&](const Grant& one) { return one.overlaps(grant); });
    if (has_later_grant || !grant.prefix.is_v4() ||
        !on_dpus.in(record.zone)
             .overlaps({grant.prefix.first().v4(), grant.ports.value_or(whole({}).ports)}))
      grant.until = now;
  }
  std::ranges::move(held, std::back_inserter(record.grants));
}

// At the cost of the tenant with the most, so that none can push out another's history.
void trim_grants(std::vector<Grant>& grants) {
  while (grants.size() > max_grants) {
    std::map<api::TenantId, int> released;
    for (const Grant& grant : grants)
      if (grant.until) ++released[grant.tenant];
    if (released.empty()) return;
    const api::TenantId busiest =
        std::ranges::max_element(released, {}, [](const auto& one) { return one.second; })->first;
    grants.erase(std::ranges::find_if(
        grants, [&](const Grant& grant) { return grant.until && grant.tenant == busiest; }));
  }
}

}  // namespace

AddressRecords plan_address_records(const World& world, WallTime now) {
  now = std::chrono::floor<std::chrono::microseconds>(now);  // As it will be read back.
  AllocationsOnDpus on_dpus(world);
  AddressRecords records = Holdings(world, now).take();
  const auto may_end = [&](const Grant& grant) {
    return !grant.until && world.scope.includes(grant.tenant.name);
  };
  for (const api::AddressRecord& stored : world.address_records) {
    if (!records.contains(stored.meta.id.name) && std::ranges::none_of(stored.spec.grants, may_end))
      continue;
    api::AddressRecord::Spec& record = records[stored.meta.id.name];
    std::vector<Grant> held = std::exchange(record, stored.spec).grants;
    update(record, std::move(held), on_dpus, world.scope, now);
    trim_grants(record.grants);
  }
  return records;
}

bool is_held_or_resting(const Grant& grant, const api::Zone* zone, WallTime now) {
  if (!grant.until) return true;
  if (zone == nullptr || !zone->spec.internet) return false;
  if (is_of_a_spare(grant)) return false;
  const Duration rest = zone->spec.internet->quarantine;
  return now < *grant.until + (grant.ports ? std::min(rest, max_rest_of_block) : rest);
}

}  // namespace nimbus::controller
