// The loop that records what each tenant uses. It has one key, since what counts as reserved is
// worked out for all Machines at once.
#include "controller/pools/usage.h"
#include "controller/loops/loops.h"

namespace nimbus::controller {
namespace {

class UsageLoop final : public Loop {
 public:
  explicit UsageLoop(Loops& loops)
      : Loop(loops.writer, "usage", &Caches::are_trusted<api::UsageRecord>, {1s, 50}) {
    add("");
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    if (!after.world.machines.is_copy_of(before.world.machines) ||
        !after.world.clusters.is_copy_of(before.world.clusters) ||
        !after.usage.is_copy_of(before.usage))
      add("");
  }

 private:
  void reconcile(Pass& pass) override {
    pass.repeat_every(10s);  // For the end of a month.
    const auto snapshot = pass.snapshot();
    const Objects<api::UsageRecord>& stored = snapshot->usage;
    Batch batch(pass);
    const auto store = [&](const Name& id, const api::UsageRecord::Spec& spec) {
      batch.publish(id, stored.find(id), spec, is_ready("Recorded", "it has the tenant's use"));
    };
    for (const auto& [name, spec] : plan_usage(snapshot->world, stored, pass.now()))
      store({api::system_namespace, name}, spec);
    for (const api::UsageRecord& record : stored)
      if (const api::TenantId& tenant = record.spec.tenant;
          record.meta.id.namespace_name == api::system_namespace && !is_unreadable(&record) &&
          snapshot->world.is_current({tenant.name, tenant.uid}))
        store({tenant.name, record.meta.id.name}, record.spec);
    batch.flush();
  }
};

}  // namespace

std::unique_ptr<Loop> make_usage_loop(Loops& loops) { return std::make_unique<UsageLoop>(loops); }

}  // namespace nimbus::controller
