// The loop that takes each Machine through its life, and starts the jobs that its steps need. Its
// key is a Machine. It never waits for a BMC.
#include "controller/loops/loops.h"
#include "controller/machines/lifecycle.h"
#include "controller/machines/status.h"
#include "controller/model/frozen.h"
#include "controller/networks/triggers.h"
#include "controller/runtime/jobs/worker_pool.h"

namespace nimbus::controller {
namespace {

void record_transitions(Writer& writer, const api::Machine& machine,
                        const api::Machine::Status& status) {
  if (!machine.is_managed()) return;
  const api::MachineStatus& before = machine.status;
  if (status.state != before.state) {
    log::info("{} enters {}: {}", machine.meta.id.name, name(status.state), status.cause);
    const bool is_well = !api::is_parked(status.state) && status.state != api::State::reboot_failed;
    const api::PoolClaim* claim = machine.pool_claim();
    writer.record(api::Machine::kind, machine.meta,
                  {is_well, std::string(name(status.state)),
                   status.cause + (claim != nullptr ? " (pool " + claim->pool_path() + ")" : "")});
  }
  if (const api::FormerPool& former = status.former_pool;
      !former.replaced_by.empty() && before.former_pool.replaced_by.empty())
    writer.record(
        api::Machine::kind, machine.meta,
        is_ready("Replaced", fmt::format("by {} (pool {})", former.replaced_by, former.path)));
  for (size_t i = 0; i < status.checks.size(); ++i)
    if (api::is_at_rest(before.state) && status.checks[i].fails() && !before.checks[i].fails())
      writer.record(
          api::Machine::kind, machine.meta,
          {false, fmt::format("{}Failed", api::Check::names[i]), status.checks[i].message});
}

void store_holding(Batch& batch, const api::Machine& machine, const World& world) {
  if (is_frozen(machine, world)) return;
  if (const auto tidied = tidied_spec(machine, world))
    batch.store_spec(machine, *tidied);
  else if (machine.is_managed())
    batch.store_finalizer(machine, release_finalizer, needs_release(machine));
}

class MachinesLoop final : public Loop {
 public:
  explicit MachinesLoop(Loops& loops)
      : Loop(loops.writer, "machines",
             &Caches::are_trusted<kube::Secret, api::FirmwareBaseline, kube::CertificateRequest,
                                  api::PowerRequest>),
        loops_(loops),
        workers_(loops.dependencies, [this](const std::string& machine) { add(machine); }) {}

  // Whatever else a Machine rests on is read again within a second.
  void notice(const Snapshot& before, const Snapshot& after) override {
    for (const auto& change : changes_in(before.world.machines, after.world.machines))
      add(change.id().name);
    for (const auto& change : changes_in(before.world.dpus, after.world.dpus))
      if (const api::Dpu& dpu = change.latest();
          !dpu.spec.is_edge() && !is_only_a_nat_confirmation(change))
        add(dpu.spec.machine);
  }

 private:
  // Each step reads what the one before has stored, so only a stored status is acted on.
  void reconcile(Pass& pass) override {
    const auto step = [&](const auto& act) {
      const auto snapshot = pass.snapshot();
      Batch batch(pass);
      if (const api::Machine* machine = snapshot->world.machines.find(pass.key))
        act(*machine, *snapshot, batch);
      batch.flush();
    };
    workers_.collect(pass.key, pass.snapshot()->world, loops_.observed);
    step([&](const api::Machine& machine, const Snapshot& seen, Batch& batch) {
      pass.repeat_every(1s);  // For its timers, and its DPUs' heartbeats.
      if (awaits_orders(machine))
        loops_.pools->add("");  // That loop stores its status.
      else
        store_machine_status(batch, machine, seen.world, loops_.observed, {}, pass.now());
    });
    step([](const api::Machine& machine, const Snapshot& seen, Batch& batch) {
      store_holding(batch, machine, seen.world);
    });
    step([&](const api::Machine& machine, const Snapshot& seen, Batch&) {
      workers_.dispatch(machine, seen.world, seen.secrets, loops_.observed);
    });
  }

  Loops& loops_;
  WorkerPool workers_;
};

}  // namespace

std::unique_ptr<Loop> make_machines_loop(Loops& loops) {
  return std::make_unique<MachinesLoop>(loops);
}

void store_machine_status(Batch& batch, const api::Machine& machine, const World& world,
                          const Observed& observed, const Orders& orders, WallTime now) {
  batch.store_status(machine, machine_status(machine, world, observed, orders, now),
                     record_transitions);
}

}  // namespace nimbus::controller
