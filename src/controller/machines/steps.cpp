#include "controller/machines/steps.h"

#include "controller/machines/fabric_checks.h"

namespace nimbus::controller {

const StepDefinition& definition_of(api::Action action) {
#define NIMBUS_DEFINITION(name, text) &name##_step,
  static constexpr std::array definitions{NIMBUS_ACTIONS(NIMBUS_DEFINITION)};
#undef NIMBUS_DEFINITION
  return *definitions[size_t(action)];
}

Executor executor_of(api::Action action) {
  const auto& act = definition_of(action).act;
  if (std::holds_alternative<NoJob>(act)) return Executor::planner;
  return std::holds_alternative<BmcAct>(act) ? Executor::bmc : Executor::cluster;
}

void begin_step(MachineContext& context) {
  api::MachineStatus& status = context.status();
  status.progress = {status.progress.serial + 1, context.now};
  if (status.steps.empty()) return;
  if (const auto prepare = definition_of(context.step().action).prepare) prepare(context);
}

Outcome judge_step(MachineContext& context) {
  const api::Step& step = context.step();
  if (step.part != api::the_host && !context.status().dpus.contains(step.part))
    return step_failed("spec.dpus no longer lists {}", step.part);
  return definition_of(step.action).check(context);
}

Duration deadline_of(const MachineContext& context) {
  return definition_of(context.step().action).deadline.of(context);
}

bool is_overdue(const MachineContext& context) {
  const StepDefinition& step = definition_of(context.step().action);
  WallTime start = std::max(context.status().progress.since, context.observed.since);
  if (step.awaits_fabrics && !api::is_rebooting(context.status().state))
    start = std::max(start, fabrics_usable_since(context.machine, context.world, context.observed)
                                .value_or(context.now));
  if (context.now < start + deadline_of(context)) return false;
  return step.may_overrun == nullptr || !step.may_overrun(context);
}

Outcome job_outcome(MachineContext& context) {
  api::MachineStatus& status = context.status();
  const auto attempt = context.observed.attempts.find(context.name());
  if (attempt == context.observed.attempts.end() || !attempt->second.is_about(status.progress))
    return step_pending("{}", status.progress.message);
  const Outcome& outcome = attempt->second.outcome;
  status.progress.blocker = outcome.blocker;
  if (outcome.memo) status.progress.memo = *outcome.memo;
  if (outcome.offer) {
    const std::string fallback = status.boot.fallback;
    status.boot = *outcome.offer;
    if (!status.boot.image.empty()) status.boot.fallback = fallback;
  }
  return outcome;
}

Outcome done_unless(const std::string& obstacle) {
  return obstacle.empty() ? step_done() : step_pending("{}", obstacle);
}

Outcome expand(MachineContext& context, const Steps& more) {
  Steps& steps = context.status().steps;
  steps.insert(steps.begin() + 1, more.begin(), more.end());
  return step_done();
}

}  // namespace nimbus::controller
