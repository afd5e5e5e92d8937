#include "controller/tenants/tenants.h"

#include "base/json.h"
#include "controller/addresses/quotas.h"

namespace nimbus::controller {
namespace {

int machines_held_by(const std::string& tenant, const World& world) {
  int count = 0;
  for (const api::Machine& machine : world.machines_in_scope())
    if (machine.spec.tenant == tenant || tenant_of(machine) == tenant) ++count;
  return count;
}

bool grants(const kube::RoleBinding* binding, const std::vector<api::Subject>& subjects) {
  kube::RoleBinding::Subjects wanted;
  for (const api::Subject& subject : subjects) wanted.emplace(subject.kind, subject.name);
  return binding != nullptr && binding->subjects == wanted;
}

bool has_its_quota(const std::string& tenant, const World& world) {
  const kube::ResourceQuota* stored = world.quotas.find(Name{tenant, quota::object_name});
  // Until Kubernetes has counted a kind, it refuses every object of it.
  return stored != nullptr && stored->used.contains(quota::clusters) &&
         Quotas(world).changes().empty();
}

// The API server refuses the deletion too, but it goes by a count that may be late.
Ready plan_deletion(const api::Tenant& tenant, const kube::Namespace* ns, TenantPlan& plan) {
  if (ns != nullptr && !ns->meta.deleting && plan.status.machines > 0 &&
      tenant.release_machines != "true")
    return not_ready("HoldsMachines",
                     "it holds {} Machines; to erase them, annotate it with {}=true",
                     plan.status.machines, api::Tenant::release_machines_annotation);
  plan.deletes_namespace = ns != nullptr && !ns->meta.deleting;
  return not_ready("Deleting", "waiting for its Namespace to be emptied");
}

}  // namespace

TenantPlan plan_tenant(const api::Tenant& tenant, const World& world,
                       const Objects<kube::RoleBinding>& bindings) {
  const std::string& name = tenant.meta.id.name;
  const kube::Namespace* ns = world.namespaces.find(name);
  TenantPlan plan{.status = {.machines = machines_held_by(name, world),
                             .clusters = static_cast<int>(world.in_scope(world.clusters).size())},
                  .has_namespace = ns != nullptr && ns->meta.labels.contains(api::Tenant::label)};
  Ready& ready = plan.status.ready;
  if (tenant.meta.deleting) {
    ready = plan_deletion(tenant, plan.has_namespace ? ns : nullptr, plan);
  } else if (ns != nullptr && ns->meta.deleting) {
    ready = not_ready("NamespaceEnding",
                      "the Namespace {} is being deleted, and will then be made anew", name);
  } else if (!plan.has_namespace) {
    plan.claims_namespace = true;
    ready = not_ready("Applying", "making its Namespace");
  } else {
    for (const auto& [role, subjects] : {std::pair("nimbus:tenant", &tenant.spec.admins),
                                         {"nimbus:tenant-viewer", &tenant.spec.viewers}})
      if (!grants(bindings.find(Name{name, role}), *subjects)) plan.bindings[role] = *subjects;
    ready = plan.bindings.empty() && has_its_quota(name, world)
                ? is_ready("InForce", "its admins can use its Namespace")
                : not_ready("Applying", "writing its rights and quotas");
  }
  return plan;
}

Json rbac_subjects(const std::vector<api::Subject>& subjects) {
  return json_list(subjects, [](const api::Subject& subject) {
    return Json{
        {"apiGroup", "rbac.authorization.k8s.io"}, {"kind", subject.kind}, {"name", subject.name}};
  });
}

}  // namespace nimbus::controller
