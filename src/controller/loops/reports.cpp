// The loop that writes the ConfigMaps from which `nimbus status` reads what no object's own status
// can say: each tenant's Machines, under that tenant's key, and the controller's problems.
#include "controller/loops/loops.h"
#include "controller/machines/held_machines.h"
#include "controller/model/changes.h"

namespace nimbus::controller {
namespace {

// One write has all of a tenant's Machines, so their changes are batched.
constexpr Duration report_interval = 1s;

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
      : Loop(loops.writer, "reports", {report_interval}), loops_(loops) {
    add(the_platform);
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    for (const auto& change : changes_in(before.world.machines, after.world.machines))
      for (const api::Machine* machine : {change.before, change.after})
        if (machine != nullptr) add(tenant_of(*machine), report_interval / 2);
    for (const auto& change : changes_in(before.world.namespaces, after.world.namespaces))
      add(change.id().name);
    for (const auto& change : changes_in(before.held_machines, after.held_machines))
      add(change.id().namespace_name);
  }

 private:
  bool has_inputs() const override { return writer_.caches.are_trusted<api::HeldMachines>(); }

  void reconcile(Pass& pass) override {
    pass.key == the_platform ? store_problems(pass) : store_held_machines(pass);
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
  std::optional<std::vector<api::Problem>> stored_problems_;
};

}  // namespace

std::unique_ptr<Loop> make_reports_loop(Loops& loops) {
  return std::make_unique<ReportsLoop>(loops);
}

}  // namespace nimbus::controller
