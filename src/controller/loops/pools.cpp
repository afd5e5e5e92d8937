// The loop that runs Node Pools and rollouts. Pools queue for the same spares, and a rollout has a
// budget across tenants, so each pass plans them all and the loop has one key. It waits only for
// the management cluster: the clusters loop sends what it has for a tenant's.
#include "controller/pools/pools.h"
#include "controller/loops/loops.h"
#include "controller/machines/boot_failures.h"
#include "controller/machines/lifecycle.h"
#include "controller/machines/rollouts.h"
#include "controller/machines/status.h"
#include "controller/model/changes.h"
#include "controller/pools/usage.h"

namespace nimbus::controller {
namespace {

template <class T>
std::optional<T> entry_in(const std::map<std::string, T>& map, const std::string& key) {
  return map.contains(key) ? std::optional(map.at(key)) : std::nullopt;
}

void store_rollouts(const RolloutPlan& plan, const World& world, Batch& batch) {
  for (const api::FirmwareBaseline& baseline : world.baselines)
    batch.store_status(baseline, plan.baselines.at(baseline.meta.id.name));
  for (const api::Zone& zone : world.zones)
    batch.store_status(zone, zone_status(zone, plan.zones.at(zone.meta.id.name), world));
  for (const api::NodeImage& image : world.images)
    batch.store_status(image, image_status(image, world));
}

// The rest of a Cluster's status is the clusters loop's, and must not be made to look current.
void store_summaries(const PoolPlan& plan, const World& world, Batch& batch) {
  for (const auto& [id, summaries] : plan.summaries) {
    const api::Cluster& cluster = *world.clusters.find(id);
    api::Cluster::Status status = cluster.status;
    status.pools = summaries;
    if (status.ready.observed_generation == cluster.meta.generation)
      batch.store_status(cluster, status);
  }
}

// The attachment goes with its order, and keeps what the tenant has added to it, such as limits.
void store_orders(const OrderPlan& plan, const World& world, Batch& batch) {
  for (const auto& [id, status] : plan.statuses) batch.store_status(*world.orders.find(id), status);
  for (auto [id, spec] : plan.attachments) {
    const api::MachineOrder& order = *world.orders.find(id);
    const api::VpcAttachment* stored = world.attachments.find(order.attachment_id());
    if (stored == nullptr) {
      batch.create<api::VpcAttachment>(
          order.attachment_id(), {{"metadata", kube::owned_by(api::MachineOrder::kind, order.meta)},
                                  {"spec", spec.to_json()}});
      continue;
    }
    spec.bandwidth = stored->spec.bandwidth;
    if (stored->spec.machine == spec.machine && stored->spec != spec && !is_unreadable(stored))
      batch.store_spec(*stored, spec);
  }
}

class PoolsLoop final : public Loop {
 public:
  explicit PoolsLoop(Loops& loops)
      : Loop(loops.writer, "pools",
             &Caches::are_trusted<kube::ResourceQuota, api::FirmwareBaseline,
                                  kube::CertificateRequest, api::Tenant, api::MachineOrder,
                                  api::Maintenance, api::PowerRequest>,
             {50ms, 4}),
        loops_(loops) {
    add("");
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    const auto has_changed = [&](auto... kinds) {
      return (!(after.world.*kinds).is_copy_of(before.world.*kinds) || ...);
    };
    const auto is_managed = [](const auto& change) { return change.latest().is_managed(); };
    if (has_changed(&World::zones, &World::clusters, &World::images, &World::baselines,
                    &World::orders, &World::maintenances) ||
        std::ranges::any_of(changes_in(before.world.machines, after.world.machines), is_managed))
      add("");
  }

 private:
  // Limits hold because each pass counts from stored Machines, and only after the last one's writes
  // have ended. So a decision is stored here, in one write with the state that follows from it.
  void reconcile(Pass& pass) override {
    const World world = pass.snapshot()->world;
    const WallTime now = pass.now();
    pass.repeat_every(1s);
    meter_usage(world, pass);
    PoolPlan pools = plan_pools(world, loops_.observed, now);
    const RolloutPlan rollouts = plan_rollouts(world, loops_.observed, now);

    Batch batch(pass);
    store_summaries(pools, world, batch);
    store_rollouts(rollouts, world, batch);
    store_orders(pools.orders, world, batch);
    for (const api::Machine& machine : world.machines) {
      const std::string& name = machine.meta.id.name;
      const Orders orders{entry_in(rollouts.offers, name), entry_in(pools.disruptions, name),
                          !pools.awaiting_tests.contains(name)};
      const bool has_new_orders =
          orders.update || (orders.disruption && *orders.disruption != machine.status.disruption);
      if (const auto claim = entry_in(pools.claims, name))
        batch.store_spec(machine, machine.assigned_to(claim->cluster, claim));
      else if (const auto spec = entry_in(pools.orders.machines, name))
        batch.store_spec(machine, *spec);
      else if (has_new_orders || awaits_orders(machine))
        store_machine_status(batch, machine, world, loops_.observed, orders, now);
    }
    batch.flush();
    loops_.pool_changes = std::move(pools.changes);
    for (const auto& [cluster, changes] : loops_.pool_changes)
      loops_.clusters->add(cluster.namespace_name);
  }

  void meter_usage(const World& world, Pass& pass) {
    const WallTime now = pass.now();
    const double elapsed = std::max(seconds(now - std::exchange(metered_, now)), 0.0);
    for (const auto& [kind, machines] : machines_in_use(world))
      pass.writer.counters.add(
          "nimbus_controller_machine_seconds_total",
          "The time that Machines have served tenants, without the overlap of prefill.",
          {{"tenant", kind.tenant},
           {"zone", kind.zone},
           {"instance_type", kind.instance_type},
           {"class", kind.billing_class}},
          machines * elapsed);
  }

  Loops& loops_;
  WallTime metered_ = fibers_.wall_time();
};

}  // namespace

std::unique_ptr<Loop> make_pools_loop(Loops& loops) { return std::make_unique<PoolsLoop>(loops); }

}  // namespace nimbus::controller
