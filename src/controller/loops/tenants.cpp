// The loop that keeps each Tenant's Namespace and rights. Its key is the tenant.
#include "controller/tenants/tenants.h"
#include "controller/loops/loops.h"
#include "controller/model/changes.h"

namespace nimbus::controller {
namespace {

constexpr const char* namespace_finalizer = "nimbus.dev/namespace";

Json marked_for(const std::string& tenant) {
  return {{"metadata", {{"labels", {{api::Tenant::label, tenant}}}}}};
}

class TenantsLoop final : public Loop {
 public:
  explicit TenantsLoop(Loops& loops)
      : Loop(loops.writer, "tenants",
             &Caches::are_trusted<api::Tenant, kube::RoleBinding, kube::ResourceQuota>, {50ms, 9}) {
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    const World& world = after.world;
    if (world.tenants.size() == 0) return;
    const auto wake = [&](const std::string& name) {
      if (world.tenants.find(name) != nullptr) add(name);
    };
    const auto wake_by_namespace = [&](const auto& changes) {
      for (const auto& change : changes) wake(change.id().namespace_name);
    };
    for (const auto& change : changes_in(before.world.tenants, world.tenants))
      wake(change.id().name);
    for (const auto& change : changes_in(before.world.namespaces, world.namespaces))
      wake(change.id().name);
    wake_by_namespace(changes_in(before.tenant_bindings, after.tenant_bindings));
    wake_by_namespace(changes_in(before.world.quotas, world.quotas));
    wake_by_namespace(changes_in(before.world.clusters, world.clusters));
    for (const auto& change : changes_in(before.world.machines, world.machines))
      for (const api::Machine* machine : {change.before, change.after})
        if (machine != nullptr) {
          wake(machine->spec.tenant);
          wake(tenant_of(*machine));
        }
  }

 private:
  void reconcile(Pass& pass) override {
    const World world = pass.world();
    const api::Tenant* tenant = world.tenants.find(pass.key);
    if (tenant == nullptr || is_unreadable(tenant)) return;
    const auto snapshot = pass.snapshot();
    const TenantPlan plan = plan_tenant(*tenant, world, snapshot->tenant_bindings);
    Batch batch(pass);
    batch.store_finalizer(*tenant, namespace_finalizer, plan.has_namespace);
    // Nothing is made that could outlast the Tenant.
    if (batch.empty()) {
      store_namespace(plan, world.namespaces.find(pass.key), pass, batch);
      for (const auto& [role, subjects] : plan.bindings)
        store_binding({pass.key, role}, subjects, snapshot->tenant_bindings, batch);
      batch.store_status(*tenant, plan.status);
    }
    batch.flush();
  }

  static void store_namespace(const TenantPlan& plan, const kube::Namespace* stored,
                              const Pass& pass, Batch& batch) {
    if (plan.claims_namespace && stored != nullptr)
      batch.store_change(*stored, marked_for(pass.key));
    else if (plan.claims_namespace)
      batch.create<kube::Namespace>({.name = pass.key}, marked_for(pass.key));
    // Not by Batch::remove: a Namespace stays until it is empty, though it lists no finalizer.
    if (plan.deletes_namespace)
      batch.add({kube::Namespace::kind, stored->meta.id, "deletion", [&pass, meta = stored->meta] {
                   pass.writer.client.remove(kube::Namespace::kind, meta);
                 }});
  }

  void store_binding(const Name& id, const std::vector<api::Subject>& subjects,
                     const Objects<kube::RoleBinding>& stored, Batch& batch) {
    Json body = marked_for(id.namespace_name);
    body["roleRef"] = {
        {"apiGroup", "rbac.authorization.k8s.io"}, {"kind", "ClusterRole"}, {"name", id.name}};
    body["subjects"] = rbac_subjects(subjects);
    batch.write<kube::RoleBinding>(
        stored.find(id) != nullptr ? stored.find(id)->meta : api::Meta{id}, "subjects",
        [this, id, body] { return writer_.client.apply(kube::RoleBinding::kind, id, body); });
  }
};

}  // namespace

std::unique_ptr<Loop> make_tenants_loop(Loops& loops) {
  return std::make_unique<TenantsLoop>(loops);
}

}  // namespace nimbus::controller
