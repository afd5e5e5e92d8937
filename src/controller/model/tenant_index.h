// Each tenant's Machines and DPUs. Those have no namespace, so finding them would otherwise take a
// scan of the fleet.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Both the tenant that holds it and the one that is waiting for it.
Tenants tenants_of(const api::Machine& machine, const World& world);
Tenants tenants_of(const api::Dpu& dpu, const World& world);

class TenantIndex {
 public:
  // `before` is the World of the last call, or an empty one.
  void update(const World& before, const World& after);
  Scope scope_of(Tenants tenants) const;

 private:
  template <class T>
  void move(Objects<T> Scope::* list, Objects<T> World::* kind, const Name& id, const World& before,
            const World& after);

  std::map<std::string, Scope> by_tenant_;
};

}  // namespace nimbus::controller
