#include "controller/loops/reports.h"

#include "controller/machines/held_machines.h"
#include "controller/model/changes.h"
#include "controller/runtime/batch.h"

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

}  // namespace

ReportsLoop::ReportsLoop(Writer& writer, const std::function<bool()>& is_trusted,
                         std::function<Problems()> find_problems)
    : loop(writer, {.name = "reports",
                    .reconcile =
                        [this](Pass& pass) {
                          pass.key == the_platform ? store_problems(pass)
                                                   : store_held_machines(pass);
                        },
                    .has_inputs =
                        [&caches = writer.caches, is_trusted] {
                          return is_trusted() && caches.are_current<api::HeldMachines>();
                        },
                    .min_interval = report_interval}),
      find_problems_(std::move(find_problems)) {
  loop.add(the_platform);
}

void ReportsLoop::notice(const Snapshot& before, const Snapshot& after) {
  for (const auto& change : changes_in(before.world.machines, after.world.machines))
    for (const api::Machine* machine : {change.before, change.after})
      if (machine != nullptr) loop.add(tenant_of(*machine), report_interval / 2);
  for (const auto& change : changes_in(before.world.namespaces, after.world.namespaces))
    loop.add(change.id().name);
  for (const auto& change : changes_in(before.held_machines, after.held_machines))
    loop.add(change.id().namespace_name);
}

void ReportsLoop::store_problems(Pass& pass) {
  using api::ProblemList;
  pass.repeat_every(report_interval);
  const Problems problems = find_problems_();
  if (problems == stored_problems_) return;
  Batch batch(pass);
  batch.add({ProblemList::kind, ProblemList::id(), "data", [&] {
               pass.writer.client.apply(ProblemList::kind, ProblemList::id(),
                                        ProblemList{problems}.to_json());
               stored_problems_ = problems;
             }});
  batch.flush();
}

}  // namespace nimbus::controller
