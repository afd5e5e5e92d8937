// The steps that switch, configure and identify the hardware.
#include "controller/machines/checks.h"
#include "controller/machines/steps.h"
#include "controller/machines/tracking.h"

namespace nimbus::controller {
namespace {

// A new Machine gets nothing that a canary has not tried.
Outcome inspect(MachineContext& context) {
  const api::FirmwareBaseline* baseline = context.world.baseline_of(context.machine);
  if (baseline == nullptr || is_unreadable(baseline) || !baseline->status.proven.firmware)
    return step_pending("no FirmwareBaseline with proven versions selects it; create one");
  if (!context.zone.status.proven.network) return step_pending("its Zone is not Ready");
  if (const std::string problem = context.missing_inventory(); !problem.empty())
    return step_pending("{}", problem);
  context.status().profile = baseline->status.proven.with(context.zone.status.proven);
  context.status().certified_parts.clear();
  return step_done();
}

Outcome certify(MachineContext& context) {
  const Check& hardware = context.status().checks[Check::hardware];
  if (const std::string problem = context.missing_inventory();
      !problem.empty() || !hardware.passes())
    return step_pending("{}", problem.empty() ? hardware.message : problem);
  for (const api::MachineDpu& listed : context.machine.spec.dpus) {
    const api::Dpu* dpu = context.world.dpus.find(listed.name);
    if (dpu == nullptr || dpu->status.ready.reason != api::dpu_reason::in_force)
      return step_pending("{}: {}", listed.name, dpu ? dpu->status.ready.message : "it is gone");
  }
  if (context.zone.spec.lifecycle.needs_technician &&
      context.machine.certified != micro_timestamp(context.status().since))
    return step_pending("waiting for a technician's `nimbus machine certify {}`", context.name());
  context.status().certified_parts = parts_in(context);
  return step_done();
}

Outcome await_settings(MachineContext& context) {
  const std::string& dpu = context.step().part;
  if (context.inventory(dpu) == nullptr) return step_pending("{}", context.missing_inventory());
  return done_unless(
      first_difference(context.wanted_settings(dpu), context.inventory(dpu)->settings));
}

Outcome apply_settings(MachineContext& context) {
  const std::string dpu = context.step().part;
  Outcome in_force = await_settings(context);
  if (in_force.kind == Outcome::Kind::done || context.inventory(dpu) == nullptr) return in_force;
  return expand(context, restart_for_settings(context));
}

// A DPU that is off, or that still runs its old system, leaves a status that looks well.
Outcome await_dpu(MachineContext& context) {
  const std::string& name = context.step().part;
  const api::DpuRecord& record = context.status().dpus.at(name);
  const api::Dpu* dpu = context.world.dpus.find(name);
  if (dpu == nullptr || dpu->status.enrolment != record.enrolment)
    return step_pending("the operator of {} has not enrolled yet", name);
  if (const auto trouble = dpu_problem(name, context.world, context.now))
    return step_pending("{}", trouble->message);
  return record.run == record.stale_run ? step_pending("{} has not started again yet", name)
                                        : step_done();
}

// Its tenant may have shut it down.
Outcome restart(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  return outcome.needs_more ? expand(context, cold_cycle(context) + Steps{context.step()})
                            : outcome;
}

Outcome start(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  return outcome.needs_more ? expand(context, cold_cycle(context) + Steps{{Action::restart}})
                            : outcome;
}

Outcome await_restart(MachineContext& context) {
  const redfish::Inventory* inventory = context.inventory(context.step().part);
  return done_unless(inventory != nullptr && inventory->is_up ? "" : "it is starting");
}

}  // namespace

constinit const StepDefinition inspect_step{
    .check = inspect,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition certify_step{
    .check = certify,
    .deadline = &Timers::certify,
    .checks_hardware = true,
};

constinit const StepDefinition power_off_step{
    .prepare = note_stale_runs,
    .act = &BmcActs::power_off,
    .check = job_outcome,
    .deadline = &Timers::bmc,
    .on_failure = OnFailure::retry_while_pods_may_run,
};

constinit const StepDefinition power_on_step{
    .act = &BmcActs::power_on,
    .check = job_outcome,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition start_step{
    .act = &BmcActs::start,
    .check = start,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition restart_step{
    .prepare = note_stale_run,
    .act = &BmcActs::restart,
    .check = restart,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition await_restart_step{
    .check = await_restart,
    .deadline = &Timers::boot,
};

constinit const StepDefinition configure_step{
    .act = &BmcActs::configure,
    .check = job_outcome,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition apply_settings_step{
    .check = apply_settings,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition await_settings_step{
    .check = await_settings,
    .deadline = &Timers::bmc,
    .on_failure = OnFailure::skip,
};

constinit const StepDefinition await_dpu_step{
    .check = await_dpu,
    .deadline = &Timers::boot,
};

constinit const StepDefinition wipe_dpu_step{
    .act = &BmcActs::wipe_dpu,
    .check = job_outcome,
    .deadline = &Timers::bmc,
};

}  // namespace nimbus::controller
