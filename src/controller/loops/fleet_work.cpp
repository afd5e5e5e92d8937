// The loop that carries out DataplaneRollouts and Maintenances. Each kind is one key, as its
// objects share the fleet.
#include "controller/loops/loops.h"
#include "controller/machines/dataplane_rollouts.h"
#include "controller/machines/maintenances.h"

namespace nimbus::controller {
namespace {

constexpr const char* rollouts_key = "dataplane-rollouts";
constexpr const char* maintenances_key = "maintenances";
constexpr const char* machines_finalizer = "nimbus.dev/return-machines";

class FleetWorkLoop final : public Loop {
 public:
  explicit FleetWorkLoop(Loops& loops)
      : Loop(loops.writer, "fleet-work",
             &Caches::are_trusted<api::DataplaneRollout, api::Maintenance>, {50ms, 9}),
        observed_(loops.observed) {
    add(rollouts_key);  // For requests whose rollout was deleted while no controller ran.
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    if (!after.dataplane_rollouts.is_copy_of(before.dataplane_rollouts)) add(rollouts_key);
    if (!after.world.maintenances.is_copy_of(before.world.maintenances)) add(maintenances_key);
  }

 private:
  void reconcile(Pass& pass) override {
    const auto snapshot = pass.snapshot();
    Batch batch(pass);
    if (pass.key == rollouts_key)
      roll_out(*snapshot, pass, batch);
    else
      maintain(snapshot->world, pass, batch);
    batch.flush();
  }

  void roll_out(const Snapshot& snapshot, Pass& pass, Batch& batch) const {
    const DataplanePlan plan = plan_dataplane_rollouts(snapshot.dataplane_rollouts, snapshot.world,
                                                       observed_.since, pass.now());
    for (const auto& [name, status] : plan.statuses)
      batch.store_status(*snapshot.dataplane_rollouts.find(name), status);
    for (const auto& [dpu, id] : plan.requests)
      batch.annotate(*snapshot.world.dpus.find(dpu), api::Dpu::upgrade_annotation, id);
    if (!plan.statuses.empty()) pass.repeat_every(250ms);
  }

  void maintain(const World& world, Pass& pass, Batch& batch) const {
    for (const api::Maintenance& maintenance : world.maintenances) {
      if (is_unreadable(&maintenance)) continue;
      pass.repeat_every(1s);
      const MaintenancePlan plan = plan_maintenance(maintenance, world, observed_, pass.now());
      batch.store_finalizer(maintenance, machines_finalizer, plan.has_machines);
      if (std::ranges::count(maintenance.meta.finalizers, machines_finalizer) == 0) continue;
      batch.store_status(maintenance, plan.status);
      for (const auto& [name, request] : plan.requests)
        batch.store_change(
            *world.machines.find(name),
            {{"metadata", {{"annotations", {{api::Machine::request_annotation, request}}}}}});
    }
  }

  const Observed& observed_;
};

}  // namespace

std::unique_ptr<Loop> make_fleet_work_loop(Loops& loops) {
  return std::make_unique<FleetWorkLoop>(loops);
}

}  // namespace nimbus::controller
