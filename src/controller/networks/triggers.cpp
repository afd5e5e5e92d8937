#include "controller/networks/triggers.h"

#include "controller/addresses/allocator.h"
#include "controller/addresses/nat_holders.h"
#include "controller/model/tenant_index.h"
#include "controller/networks/encryption.h"
#include "controller/networks/peerings.h"

namespace nimbus::controller {
namespace {

template <class T>
Tenants tenants_of(const T& object, const World& /*world*/) {
  return {object.meta.id.namespace_name};
}

Tenants tenants_of(const kube::Namespace& ns, const World& /*world*/) { return {ns.meta.id.name}; }

// A grant can outlast all of its tenant's objects, and must still be ended.
Tenants tenants_of(const api::AddressRecord& record, const World& /*world*/) {
  Tenants tenants;
  for (const api::Grant& grant : record.spec.grants)
    if (!grant.until) tenants.insert(grant.tenant.name);
  return tenants;
}

// The platform's pass plans the edges.
Tenants tenants_of(const api::DirectConnect& link, const World& /*world*/) {
  return {link.meta.id.namespace_name, the_platform};
}

// A tenant that has not agreed to a peering is not put to work by it.
Tenants tenants_of(const api::VpcPeering& half, const World& world) {
  Tenants tenants{half.meta.id.namespace_name};
  if (peers_of(half.vpc_id(), world).contains(half.spec.peer.namespace_name))
    tenants.insert(half.spec.peer.namespace_name);
  return tenants;
}

using controller::tenants_of;

bool is_a_confirmation(const Change<api::Dpu>& change) {
  const int64_t generation = change.latest().meta.generation;
  return change.is_only_of_status() && !change.before->has_applied(generation) &&
         change.after->has_applied(generation);
}

// Whether the planners read what has changed.
template <class T>
bool matters(const Change<T>& /*change*/) {
  return true;
}

bool matters(const Change<api::VpcAttachment>& change) { return !change.is_only_of_status(); }
bool matters(const Change<api::FirewallPolicy>& change) { return !change.is_only_of_status(); }
bool matters(const Change<api::DirectConnect>& change) { return !change.is_only_of_status(); }
bool matters(const Change<api::AddressRecord>& change) { return !change.is_an_update(); }

bool matters(const Change<api::Dpu>& change) {
  return !is_a_confirmation(change) && !is_only_a_nat_confirmation(change);
}

bool matters(const Change<api::Machine>& change) {
  if (!change.is_only_of_status()) return true;
  api::Machine::Status status = change.after->status;
  status.ready = change.before->status.ready;
  return status != change.before->status;
}

bool matters(const Change<kube::ResourceQuota>& change) {
  return !change.is_an_update() || change.before->hard != change.after->hard ||
         change.before->defaults != change.after->defaults;
}

template <class T>
void add_changed(Objects<T> World::* kind, const World& before, const World& after,
                 Tenants& tenants) {
  for (const Change<T>& change : changes_in(before.*kind, after.*kind)) {
    if (!matters(change)) continue;
    if (change.before != nullptr) tenants.merge(tenants_of(*change.before, before));
    if (change.after != nullptr) tenants.merge(tenants_of(*change.after, after));
  }
}

template <class T, class Predicate>
bool any_change(Objects<T> World::* kind, const World& before, const World& after,
                Predicate holds) {
  return std::ranges::any_of(changes_in(before.*kind, after.*kind), holds);
}

bool concerns_everyone(const World& before, const World& after) {
  const auto always = [](const auto&) { return true; };
  // The first quota shows when the others may be made.
  const auto is_first_quota = [](const auto& change) {
    return change.id().namespace_name == api::heartbeat_namespace;
  };
  return any_change(&World::zones, before, after, always) ||
         any_change(&World::fabrics, before, after,
                    std::mem_fn(&Change<api::Fabric>::is_of_spec)) ||
         any_change(&World::images, before, after, always) ||
         any_change(&World::quotas, before, after, is_first_quota);
}

// A RuleSet does not say whose policy needs it.
void add_users_of_lost_rule_sets(const World& before, const World& after, Tenants& tenants) {
  for (const Change<api::RuleSet>& change : changes_in(before.rule_sets, after.rule_sets)) {
    if (change.after != nullptr) continue;
    const std::string& lost = change.id().name;
    for (const api::FirewallPolicy& policy : after.policies)
      if (policy.spec.rules.id == lost || lost == api::RuleSet::deny_all().id)
        tenants.insert(policy.meta.id.namespace_name);
    for (const auto& [dpu, binding] : after.live_bindings())
      if (std::ranges::count(binding.interface().policies, lost) > 0)
        tenants.insert(binding.attachment.namespace_name);
  }
}

void add_those_joined_to_changed_vpcs(const World& before, const World& after, Tenants& tenants) {
  for (const Change<api::Vpc>& change : changes_in(before.vpcs, after.vpcs)) {
    if (change.is_only_of_status() && change.before->status.vni == change.after->status.vni &&
        change.before->status.encryption == change.after->status.encryption)
      continue;
    tenants.merge(peers_of(change.id(), after));
    std::vector<const api::DirectConnect*> links;
    after.direct_connects.find_in(change.id().namespace_name, links);
    if (!links.empty()) tenants.insert(the_platform);
  }
}

// Those with a link on it, or that are waiting for one.
void add_tenants_of_changed_edges(const World& before, const World& after, Tenants& tenants) {
  for (const Change<api::Dpu>& change : changes_in(before.dpus, after.dpus)) {
    if (!change.latest().spec.is_edge()) continue;
    for (const api::Binding& link :
         (change.before ? change.before : change.after)->spec.direct_connects)
      tenants.insert(link.attachment.namespace_name);
    for (const api::DirectConnect& link : after.direct_connects)
      if (link.spec.edge == change.id().name) tenants.insert(link.meta.id.namespace_name);
  }
}

// A VPC's status shows its keys.
void add_tenants_with_other_keys(const World& before, const World& after, Tenants& tenants) {
  for (const Change<api::Fabric>& change : changes_in(before.fabrics, after.fabrics)) {
    if (!change.is_an_update()) continue;
    std::map<std::pair<api::PKey, std::string>, std::vector<const Name*>> holders;
    for (const api::Fabric* fabric : {change.before, change.after})
      for (const api::Fabric::Partition& partition : fabric->status.partitions)
        holders[{partition.pkey, partition.vpc_uid}].push_back(&partition.vpc);
    for (const auto& [key, vpcs] : holders)
      if (vpcs.size() == 1) tenants.insert(vpcs.front()->namespace_name);
  }
}

}  // namespace

bool is_only_a_nat_confirmation(const Change<api::Dpu>& change) {
  if (!change.is_only_of_status()) return false;
  api::Dpu::Status status = change.after->status;
  status.nat_holders = change.before->status.nat_holders;
  return status == change.before->status;
}

Tenants tenants_concerned(const World& before, const World& after) {
  Tenants tenants;
  const auto add_changes = [&](const World& from, auto... kinds) {
    (add_changed(kinds, from, after, tenants), ...);
  };
  add_changes(before, &World::namespaces, &World::quotas, &World::machines, &World::dpus,
              &World::vpcs, &World::attachments, &World::policies, &World::public_ips,
              &World::clusters, &World::address_records, &World::peerings, &World::direct_connects);
  for (const Change<api::Tenant>& change : changes_in(before.tenants, after.tenants))
    if (change.is_of_spec()) tenants.insert(change.id().name);
  add_those_joined_to_changed_vpcs(before, after, tenants);
  add_tenants_of_changed_edges(before, after, tenants);
  add_users_of_lost_rule_sets(before, after, tenants);
  add_tenants_with_other_keys(before, after, tenants);
  if (concerns_everyone(before, after)) {
    add_changes({}, &World::namespaces, &World::machines, &World::dpus, &World::vpcs,
                &World::policies);
    tenants.insert(the_platform);
  }
  // A DPU may need an identity, or have given one up.
  if (any_change(&World::machines, before, after, std::mem_fn(&Change<api::Machine>::is_of_spec)) ||
      any_change(&World::dpus, before, after, [](const auto& one) { return !one.after; }))
    tenants.insert(the_platform);
  return tenants;
}

std::map<std::string, std::set<std::string>> confirmations(const World& before,
                                                           const World& after) {
  std::map<std::string, std::set<std::string>> by_tenant;
  for (const Change<api::Dpu>& change : changes_in(before.dpus, after.dpus))
    if (is_a_confirmation(change))
      for (const std::string& tenant : tenants_of(*change.after, after))
        by_tenant[tenant].insert(change.id().name);
  return by_tenant;
}

NatConfirmations awaited_nat_confirmations(const World& world, WallTime now) {
  const NatHolders holders(world, now);
  NatConfirmations awaited;
  for (const auto& [dpu, binding] : world.live_bindings_in_scope())
    if (const auto& pending = binding.pending_nat;
        pending && !awaited.contains(pending->block.address.text()))
      awaited[pending->block.address.text()] =
          holders.unaware(dpu.spec.zone, pending->block.address, dpu.spec.vtep, pending->since);
  return awaited;
}

bool is_waiting(const World& world) {
  // A Node that stays unhealthy is taken off its load balancers after a time.
  for (const api::Machine& machine : world.machines_in_scope())
    if (!machine.status.holder.cluster.empty() &&
        std::ranges::any_of(machine.status.checks, &api::Check::fails))
      return true;
  for (const api::Vpc* vpc : world.in_scope(world.vpcs))
    if (!vpc->status.ready.ok) return true;
  for (const api::Dpu& dpu : world.dpus_in_scope())
    if (is_rotating_beyond_its_tenant(dpu)) return true;
  for (const api::VpcPeering* half : world.in_scope(world.peerings))
    if (half->meta.deleting || half->status.ready.reason == "Applying") return true;
  for (const api::PublicIp* ip : world.in_scope(world.public_ips))
    if (!ip->status.address || ip->meta.deleting) return true;
  return std::ranges::any_of(world.live_bindings_in_scope(), [](const LiveBinding& live) {
    const config::Interface& interface = live.binding.interface();
    const bool lacks_nat = live.dpu.spec.internet && !interface.nat && interface.has_ipv4();
    return lacks_nat || live.binding.pending_nat ||
           value_in(live.dpu.status.nat_demand, interface.link_name()) == api::nat_demand::more;
  });
}

Tenants with_rivals(const World& world) {
  Tenants tenants = world.scope.tenants.value();
  const auto add_refused = [&](const auto& objects, const char* reason, auto asks) {
    if (std::ranges::none_of(world.in_scope(objects), asks)) return;
    for (const auto& object : objects)
      if (object.status.ready.reason == reason) tenants.insert(object.meta.id.namespace_name);
  };
  add_refused(world.vpcs, "ZoneFull", [](const api::Vpc* vpc) { return !vpc->status.vni; });
  add_refused(world.public_ips, Allocator::exhausted,
              [](const api::PublicIp* ip) { return !ip->status.address; });
  return tenants;
}

}  // namespace nimbus::controller
