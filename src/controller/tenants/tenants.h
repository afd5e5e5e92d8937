// What a Tenant comes to: a Namespace, and who may use it.
#pragma once

#include "controller/model/world.h"
#include "kube/role_binding.h"

namespace nimbus::controller {

struct TenantPlan {
  api::Tenant::Status status;
  bool claims_namespace = false;  // It is to be made, or labelled.
  bool deletes_namespace = false;
  // Those that are missing or differ, by the name of their ClusterRole, which is also theirs.
  std::map<std::string, std::vector<api::Subject>> bindings;
  bool has_namespace = false;
};

// The world has that tenant in scope.
TenantPlan plan_tenant(const api::Tenant& tenant, const World& world,
                       const Objects<kube::RoleBinding>& bindings);

// As RBAC lists them.
Json rbac_subjects(const std::vector<api::Subject>& subjects);

}  // namespace nimbus::controller
