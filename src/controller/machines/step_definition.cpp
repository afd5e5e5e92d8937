#include "controller/machines/step_definition.h"

namespace nimbus::controller {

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
