#include "controller/model/tenant_index.h"

#include "controller/model/changes.h"

namespace nimbus::controller {

Tenants tenants_of(const api::Machine& machine, const World& /*world*/) {
  Tenants tenants{tenant_of(machine)};
  for (const std::string* other : {&machine.spec.tenant, &machine.status.holder.tenant})
    if (!other->empty()) tenants.insert(*other);
  return tenants;
}

Tenants tenants_of(const api::Dpu& dpu, const World& world) {
  Tenants tenants{world.tenant_served_by(dpu)};
  for (const api::Binding& binding : dpu.spec.bindings)
    tenants.insert(binding.attachment.namespace_name);
  return tenants;
}

template <class T>
void TenantIndex::move(Objects<T> Scope::* list, Objects<T> World::* kind, const Name& id,
                       const World& before, const World& after) {
  const T* old = (before.*kind).find(id);
  const T* current = (after.*kind).find(id);
  const Tenants tenants = current != nullptr ? tenants_of(*current, after) : Tenants();
  for (const std::string& tenant : tenants) (by_tenant_[tenant].*list).put_from(after.*kind, id);
  for (const std::string& tenant : old != nullptr ? tenants_of(*old, before) : Tenants()) {
    if (tenants.contains(tenant)) continue;
    Scope& former = by_tenant_[tenant];
    (former.*list).erase(id);
    if (former.machines.size() + former.dpus.size() == 0) by_tenant_.erase(tenant);
  }
}

void TenantIndex::update(const World& before, const World& after) {
  std::set<std::string_view> reassigned;
  for (const Change<api::Machine>& change : changes_in(before.machines, after.machines)) {
    move(&Scope::machines, &World::machines, change.id(), before, after);
    if (!change.is_an_update() || tenant_of(*change.before) != tenant_of(*change.after))
      reassigned.insert(change.id().name);
  }
  for (const Change<api::Dpu>& change : changes_in(before.dpus, after.dpus))
    move(&Scope::dpus, &World::dpus, change.id(), before, after);
  if (reassigned.empty()) return;
  for (const api::Dpu& dpu : after.dpus)
    if (reassigned.contains(dpu.spec.machine))
      move(&Scope::dpus, &World::dpus, dpu.meta.id, before, after);
}

Scope TenantIndex::scope_of(Tenants tenants) const {
  Scope scope;
  for (const std::string& tenant : tenants) {
    const auto found = by_tenant_.find(tenant);
    if (found == by_tenant_.end()) continue;
    const Scope& own = found->second;
    if (tenants.size() == 1) {
      scope = own;
      break;
    }
    for (const api::Machine& one : own.machines) scope.machines.put_from(own.machines, one.meta.id);
    for (const api::Dpu& one : own.dpus) scope.dpus.put_from(own.dpus, one.meta.id);
  }
  scope.tenants = std::move(tenants);
  return scope;
}

}  // namespace nimbus::controller
