#include "controller/model/changes.h"

#include "base/text.h"

namespace nimbus::controller {
namespace {

using Tenants = std::set<std::string>;

template <class T>
void add_tenants_of(const T& object, const World& /*world*/, Tenants& tenants) {
  tenants.insert(object.meta.id.namespace_name);
}

void add_tenants_of(const kube::Namespace& ns, const World& /*world*/, Tenants& tenants) {
  tenants.insert(ns.meta.id.name);
}

// Both the tenant that holds it and the one that is waiting for it.
void add_tenants_of(const api::Machine& machine, const World& /*world*/, Tenants& tenants) {
  tenants.insert({tenant_of(machine), machine.spec.tenant});
}

void add_tenants_of(const api::Dpu& dpu, const World& world, Tenants& tenants) {
  tenants.insert(world.tenant_served_by(dpu));
  for (const api::Binding& binding : dpu.spec.bindings)
    tenants.insert(binding.attachment.namespace_name);
}

template <class T>
bool concerns_its_tenants(const Change<T>& /*change*/) {
  return true;
}

// Every DPU on a NAT address confirms each newcomer there, which matters only to the newcomer.
bool concerns_its_tenants(const Change<api::Dpu>& change) {
  const auto [before, after] = change;
  if (before == nullptr || after == nullptr) return true;
  api::Dpu::Status status = after->status;
  status.nat_holders = before->status.nat_holders;
  return status != before->status || after->meta.generation != before->meta.generation ||
         after->meta.uid != before->meta.uid || after->meta.read_error != before->meta.read_error;
}

template <class T>
void add_changed(Objects<T> World::* kind, const World& before, const World& after,
                 Tenants& tenants) {
  for (const Change<T>& change : changes_in(before.*kind, after.*kind)) {
    if (!concerns_its_tenants(change)) continue;
    if (change.before != nullptr) add_tenants_of(*change.before, before, tenants);
    if (change.after != nullptr) add_tenants_of(*change.after, after, tenants);
  }
}

// What these wait for comes from the clock, or from other tenants' changes. Planning them in every
// pass also keeps their place in the queue for a shared pool.
void add_waiting(const World& world, Tenants& tenants) {
  // A Node that stays unhealthy is taken off its load balancers after a time.
  for (const api::Machine& machine : world.machines)
    if (!machine.status.holder.cluster.empty() &&
        std::ranges::any_of(machine.status.checks, &api::Check::fails))
      add_tenants_of(machine, world, tenants);
  for (const api::Vpc& vpc : world.vpcs)
    if (!vpc.status.ready.ok) add_tenants_of(vpc, world, tenants);
  for (const api::PublicIp& ip : world.public_ips)
    if (!ip.status.address || ip.meta.deleting) add_tenants_of(ip, world, tenants);
  for (const auto& [dpu, binding] : world.live_bindings()) {
    const config::Interface& interface = binding.interface();
    const bool lacks_nat = dpu.spec.internet && !interface.nat && interface.has_ipv4();
    const bool wants_more =
        value_in(dpu.status.nat_demand, interface.port) == api::nat_demand::more;
    if (lacks_nat || wants_more || binding.pending_nat)
      tenants.insert(binding.attachment.namespace_name);
  }
}

}  // namespace

Scope scope_of_changes(const World& before, const World& after) {
  const auto any_changed = [&](auto... kinds) {
    return (!changes_in(before.*kinds, after.*kinds).empty() || ...);
  };
  if (any_changed(&World::zones, &World::images, &World::certificate_requests)) return {};
  // A RuleSet does not say whose policy needs it.
  for (const Change<api::RuleSet>& change : changes_in(before.rule_sets, after.rule_sets))
    if (change.after == nullptr) return {};

  Tenants tenants;
  const auto add = [&](auto... kinds) { (add_changed(kinds, before, after, tenants), ...); };
  add(&World::namespaces, &World::quotas, &World::machines, &World::dpus, &World::vpcs,
      &World::attachments, &World::policies, &World::public_ips, &World::clusters);
  add_waiting(after, tenants);
  return Scope(std::move(tenants));
}

}  // namespace nimbus::controller
