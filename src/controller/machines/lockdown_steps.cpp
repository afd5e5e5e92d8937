// The steps that keep tenants out of a server's BMCs and firmware.
#include "api/bmc_secrets.h"
#include "controller/machines/steps.h"

namespace nimbus::controller {
namespace {

Outcome set_password(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  const std::string& part = context.step().part;
  if (outcome.kind == Outcome::Kind::done)
    context.status().bmc_passwords[api::bmc_secret::status_key(part)] = {
        api::bmc_secret::name_of(context.machine, part).name, context.status().progress.memo};
  return outcome;
}

// The step serves the rotation that was asked for when it began. A later one gets its own step.
void note_rotation(MachineContext& context) {
  context.status().progress.memo = context.machine.password_rotation;
}

Outcome set_uefi_password(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  if (outcome.kind == Outcome::Kind::done) context.status().host.has_uefi_password = true;
  return outcome;
}

Outcome lock_down(MachineContext& context) {
  return context.status().predates_lockdown() ? step_done() : job_outcome(context);
}

}  // namespace

constinit const StepDefinition set_password_step{
    .prepare = note_rotation,
    .act = &BmcActs::set_password,
    .check = set_password,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition set_uefi_password_step{
    .act = &BmcActs::set_uefi_password,
    .check = set_uefi_password,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition lock_step{
    .act = &BmcActs::lock,
    .check = lock_down,
    .deadline = &Timers::bmc,
};

}  // namespace nimbus::controller
