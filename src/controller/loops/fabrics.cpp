// The loop that keeps each Fabric's partitions in line with its Machines' VPCs, and tells the
// machines loop what it reads back. Its key is a Fabric. It never waits for a manager.
#include "controller/loops/loops.h"
#include "controller/model/changes.h"
#include "controller/runtime/manager_link.h"

namespace nimbus::controller {
namespace {

// Two would undo each other's changes.
void require_own_manager(const api::Fabric& fabric, const World& world) {
  for (const api::Fabric* other : oldest_first(world.fabrics)) {
    if (other == &fabric) return;
    if (other->is_managed() && other->spec.manager->url == fabric.spec.manager->url)
      fail("spec.manager.url: Fabric {} has this manager; delete one", other->meta.id.name);
  }
}

bool is_awaited(const MachineOnFabric& machine) {
  return machine.membership.reason == api::membership::applying ||
         machine.membership.reason == api::membership::drifted;
}

// The serial matters only to a Machine that waits for it.
bool is_news(MachineOnFabric before, const MachineOnFabric& after, const api::Machine* machine) {
  if (machine == nullptr || !machine->status.is_at(Action::detach)) before.serial = after.serial;
  return before != after;
}

class FabricsLoop final : public Loop {
 public:
  explicit FabricsLoop(Loops& loops)
      : Loop(loops.writer, "fabrics", &Caches::are_trusted<kube::Secret>, {20ms, 4}),
        loops_(loops) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    const World& world = after.world;
    for (const auto& change : changes_in(before.world.fabrics, world.fabrics))
      add(change.id().name);
    if (world.fabrics.size() == 0) return;
    const auto has_changed = [&](auto... kinds) {
      return (!(world.*kinds).is_copy_of(before.world.*kinds) || ...);
    };
    if (has_changed(&World::machines, &World::vpcs, &World::clusters, &World::namespaces) ||
        std::ranges::any_of(changes_in(before.world.dpus, world.dpus),
                            std::mem_fn(&Change<api::Dpu>::is_of_spec)))
      for (const api::Fabric& fabric : world.fabrics) add(fabric.meta.id.name);
  }

 private:
  struct Link {
    // What it was made from.
    api::Fabric::Manager manager;
    kube::SecretData secret;
    std::unique_ptr<ManagerLink> live;
  };

  void reconcile(Pass& pass) override {
    // Closing a link takes time, in which the caches move on. So it is closed on return.
    decltype(links_)::node_type closed;
    const auto snapshot = pass.snapshot();
    const World& world = snapshot->world;
    const api::Fabric* fabric = world.fabrics.find(pass.key);
    Batch batch(pass);
    if (fabric == nullptr || !(fabric->is_managed() || is_unreadable(fabric))) {
      closed = links_.extract(pass.key);
      loops_.observed.fabrics.erase(pass.key);
      if (fabric != nullptr) batch.store_status(*fabric, status_without_manager(*fabric, world));
      batch.flush();
      return;
    }
    pass.repeat_every(std::min<Duration>(fabric->spec.check, 5s));  // For its Secret.
    try {
      follow(*fabric, link_to(*fabric, *snapshot, closed), world, pass, batch);
    } catch (const Failure& problem) {
      if (!closed) closed = links_.extract(pass.key);
      report_problem(*fabric, "Misconfigured", problem.what(), world, batch);
    }
    batch.flush();
  }

  ManagerLink& link_to(const api::Fabric& fabric, const Snapshot& snapshot, auto& closed) {
    if (is_unreadable(&fabric)) fail("its Fabric object cannot be read");
    require_own_manager(fabric, snapshot.world);
    const std::string& name = fabric.meta.id.name;
    const api::Fabric::Manager& manager = *fabric.spec.manager;
    const kube::Secret* secret = snapshot.secrets.find(Name{api::system_namespace, manager.secret});
    if (secret == nullptr)
      fail("spec.manager.secret: there is no Secret {}/{}", api::system_namespace, manager.secret);
    const auto known = links_.find(name);
    if (known != links_.end() && known->second.manager == manager &&
        known->second.secret == secret->data)
      return *known->second.live;
    closed = links_.extract(name);
    loops_.observed.fabrics.erase(name);
    const auto send = [&with = loops_.dependencies](const http::Request& request) {
      if (!with.is_leader()) fail("this controller no longer leads");
      return with.http(request);
    };
    auto live = std::make_unique<ManagerLink>(infiniband::connect(manager, *secret, send, fibers_),
                                              fibers_, [this, name] { add(name); });
    return *(links_[name] = {manager, secret->data, std::move(live)}).live;
  }

  // Nothing here waits, so the Machines are told of a change before it is sent.
  void follow(const api::Fabric& fabric, ManagerLink& link, const World& world, Pass& pass,
              Batch& batch) {
    link.collect(fabric);
    FabricPlan plan;
    const auto before = loops_.observed.fabrics.find(pass.key);
    const FabricView none;
    const FabricView& earlier = before != loops_.observed.fabrics.end() ? before->second : none;
    if (link.readings() != nullptr)
      plan = plan_fabric(fabric, *link.readings(), earlier.machines, world);
    const bool is_waiting = std::ranges::any_of(
        plan.machines, [](const auto& machine) { return is_awaited(machine.second); });
    pass.repeat_at(link.follow(plan, is_waiting, fabric));

    if (const std::string problem = link.problem(); !problem.empty())
      return report_problem(fabric, api::membership::manager_away, problem, world, batch,
                            link.readings() != nullptr ? &plan.status : nullptr);
    if (link.readings() == nullptr) return;
    if (!link.refusal().empty() && plan.status.ready.ok)
      plan.status.ready = not_ready("ChangeRefused", "{}", link.refusal());
    const bool was_usable =
        earlier.since != WallTime() && earlier.hazard == plan.hazard && link.refusal().empty();
    publish(pass.key,
            {"", plan.hazard, was_usable ? earlier.since : pass.now(), std::move(plan.machines)},
            world);
    batch.store_status(fabric, std::move(plan.status));
  }

  // What was last read stays in its status, with the keys that VPCs hold.
  void report_problem(const api::Fabric& fabric, const char* reason, const std::string& problem,
                      const World& world, Batch& batch,
                      const api::Fabric::Status* planned = nullptr) {
    publish(fabric.meta.id.name, {problem}, world);
    api::Fabric::Status status = planned != nullptr ? *planned : fabric.status;
    status.ready = not_ready(reason, "{}", problem);
    batch.store_status(fabric, std::move(status));
  }

  // The other Machines notice within a second.
  void publish(const std::string& fabric, FabricView view, const World& world) {
    FabricView& known = loops_.observed.fabrics[fabric];
    for (const auto& [name, machine] : view.machines)
      if (const auto before = known.machines.find(name);
          before == known.machines.end() ||
          is_news(before->second, machine, world.machines.find(name)))
        loops_.machines->add(name);
    known = std::move(view);
  }

  Loops& loops_;
  std::map<std::string, Link> links_;
};

}  // namespace

std::unique_ptr<Loop> make_fabrics_loop(Loops& loops) {
  return std::make_unique<FabricsLoop>(loops);
}

}  // namespace nimbus::controller
