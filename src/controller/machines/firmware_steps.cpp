// The steps that install firmware, and a DPU's bundle.
#include "controller/machines/checks.h"
#include "controller/machines/enrolment.h"
#include "controller/machines/steps.h"
#include "controller/machines/tracking.h"

namespace nimbus::controller {
namespace {

Outcome plan_flashes(MachineContext& context) {
  if (const std::string problem = context.missing_inventory(); !problem.empty())
    return step_pending("{}", problem);
  return expand(context, flashes_for(context));
}

// The bundle carries a new token, which makes the DPU a new user.
void begin_enrolment(MachineContext& context) {
  const std::string& dpu = context.step().part;
  if (!context.status().dpus.contains(dpu)) return;
  api::DpuRecord& record = context.status().dpus.at(dpu);
  record.enrolment = new_token_id(context.machine, context.world);
  record.user = api::enrolled_user(dpu, record.enrolment);
  note_stale_run(context);
}

Outcome check_versions(MachineContext& context) {
  if (const std::string problem = context.missing_inventory(); !problem.empty())
    return step_pending("{}", problem);
  for (const auto& [part, bmc] : context.machine.bmcs())
    if (const std::string wrong = wrong_version_on(context, part); !wrong.empty())
      return step_failed("after its update, {}", wrong);
  return step_done();
}

}  // namespace

constinit const StepDefinition update_firmware_step{
    .check = plan_flashes,
    .deadline = &Timers::bmc,
    .on_failure = OnFailure::abandon_update,
};

constinit const StepDefinition download_step{
    .act = &BmcActs::download,
    .check = job_outcome,
    .deadline = &Timers::flash,
    .on_failure = OnFailure::abandon_update,
};

// Cutting the power in the middle of a flash could ruin the part.
constinit const StepDefinition flash_step{
    .act = &BmcActs::flash,
    .check = job_outcome,
    .deadline = &Timers::flash,
    .on_failure = OnFailure::abandon_update,
    .is_uninterruptible = true,
};

constinit const StepDefinition restart_bmc_step{
    .act = &BmcActs::restart_bmc,
    .check = job_outcome,
    .deadline = &Timers::flash,
};

constinit const StepDefinition install_step{
    .prepare = begin_enrolment,
    .act = &BmcActs::flash,
    .check = job_outcome,
    .deadline = &Timers::flash,
    .is_uninterruptible = true,
};

constinit const StepDefinition end_enrolment_step{
    .act = &ClusterActs::end_enrolment,
    .check = job_outcome,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition check_versions_step{
    .check = check_versions,
    .deadline = &Timers::bmc,
};

}  // namespace nimbus::controller
