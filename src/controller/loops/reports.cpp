// The loop that writes the ConfigMaps from which `nimbus status` reads what no object's own status
// can say: each tenant's Machines, under that tenant's key, and the controller's problems. The
// metrics that count objects are made here too.
#include "controller/loops/loops.h"
#include "controller/machines/held_machines.h"
#include "controller/model/changes.h"

namespace nimbus::controller {
namespace {

// One write has all of a tenant's Machines, so their changes are batched: the longer, the more it
// has.
constexpr Duration report_interval = 1s;
constexpr Duration wait_for_each_machine = 4ms;

void store_held_machines(Pass& pass) {
  using api::HeldMachines;
  const Objects<HeldMachines> stored = pass.snapshot()->held_machines;
  Batch batch(pass);
  for (const auto& [tenant, held] : plan_held_machines(pass.world(), stored)) {
    const Name id{tenant, HeldMachines::name};
    batch.write<HeldMachines>(stored.find(id) != nullptr ? stored.find(id)->meta : api::Meta{id},
                              "data", [&pass, id, body = held.to_json()] {
                                return pass.writer.client.apply(HeldMachines::kind, id, body);
                              });
  }
  batch.flush();
}

class ReportsLoop final : public Loop {
 public:
  explicit ReportsLoop(Loops& loops)
      : Loop(loops.writer, "reports", &Caches::are_trusted<api::HeldMachines>, {report_interval}),
        loops_(loops) {
    add(the_platform);
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    for (const auto& change : changes_in(before.world.machines, after.world.machines))
      for (const api::Machine* machine : {change.before, change.after})
        if (machine != nullptr) add_batched(tenant_of(*machine));
    for (const auto& change : changes_in(before.world.namespaces, after.world.namespaces))
      add(change.id().name);
    for (const auto& change : changes_in(before.held_machines, after.held_machines))
      add_batched(change.id().namespace_name);
  }

 private:
  void add_batched(const std::string& tenant) {
    const int machines = machines_.contains(tenant) ? machines_.at(tenant) : 0;
    add(tenant, std::max(report_interval / 2, wait_for_each_machine * machines));
  }

  void reconcile(Pass& pass) override {
    if (pass.key == the_platform) return store_problems(pass);
    machines_[pass.key] = int(pass.world().machines_in_scope().size());
    if (machines_[pass.key] == 0) machines_.erase(pass.key);
    store_held_machines(pass);
  }

  void store_problems(Pass& pass) {
    using api::ProblemList;
    pass.repeat_every(report_interval);
    const std::vector<api::Problem> problems = loops_.problems();
    if (problems == stored_problems_) return;
    Batch batch(pass);
    batch.add({ProblemList::kind, ProblemList::id(), "data", [&] {
                 pass.writer.client.apply(ProblemList::kind, ProblemList::id(),
                                          ProblemList{problems}.to_json());
                 stored_problems_ = problems;
               }});
    batch.flush();
  }

  const Loops& loops_;
  std::map<std::string, int> machines_;  // How many each tenant had at its last pass.
  std::optional<std::vector<api::Problem>> stored_problems_;
};

template <class T>
void count(const Objects<T>& objects, metrics::Observation& seen) {
  for (const T& object : objects)
    seen.add("nimbus_controller_objects", "Objects, by their Ready condition.",
             {{"kind", std::string(T::kind.name)},
              {"ready", object.status.ready.ok ? "true" : "false"},
              {"reason", object.status.ready.reason}},
             1);
}

}  // namespace

std::unique_ptr<Loop> make_reports_loop(Loops& loops) {
  return std::make_unique<ReportsLoop>(loops);
}

void count_objects(const World& world, const std::vector<api::Problem>& problems,
                   metrics::Observation& seen) {
  for (const api::Problem& problem : problems)
    seen.add("nimbus_controller_problem_objects", "Objects that it cannot read or write.",
             {{"kind", problem.kind}, {"name", problem.name}, {"reason", problem.reason}}, 1);
  [&](const auto&... kinds) { (count(kinds, seen), ...); }(
      world.zones, world.machines, world.dpus, world.vpcs, world.attachments, world.policies,
      world.public_ips, world.clusters, world.baselines, world.fabrics, world.tenants);
  for (const api::Cluster& cluster : world.clusters)
    for (const api::PoolSummary& pool : cluster.status.pools)
      for (const auto& [kind, nodes] :
           {std::pair("target", pool.target), {"current", pool.current}, {"queued", pool.queued}})
        seen.add("nimbus_controller_pool_nodes", "The Nodes of NodePools.",
                 {{"tenant", cluster.meta.id.namespace_name},
                  {"cluster", cluster.meta.id.name},
                  {"pool", pool.name},
                  {"count", kind}},
                 nodes);
  for (const api::Machine& machine : world.machines)
    seen.add("nimbus_controller_machines", "Machines, by their state.",
             {{"state", std::string(name(machine.status.state))}}, 1);
}

}  // namespace nimbus::controller
