// The steps that empty a Node of Pods and take it out of its cluster.
#include "controller/clusters/pods.h"
#include "controller/machines/steps.h"

namespace nimbus::controller {
namespace {

Duration drain_deadline(const MachineContext& context) {
  const api::Timers& timers = context.timers();
  return api::is_rebooting(context.status().state) ? timers.reboot_drain : timers.drain;
}

// A reboot waits until every graceful-interruptible Pod has had all of its grace period.
bool grants_grace(const MachineContext& context) {
  return api::is_rebooting(context.status().state) && context.view() != nullptr &&
         is_in_grace(context.name(), context.view()->pods, context.now);
}

// Other DPUs must learn that it drains, and the requests that it has just taken must end.
Outcome drain_pods_and_connections(MachineContext& context) {
  Outcome pods = job_outcome(context);
  const auto primary = primary_binding(context.machine, context.world);
  const Duration shortest = std::min<Duration>(5s, drain_deadline(context) / 2);
  if (pods.kind == Outcome::Kind::done && primary && !primary->binding.interface().shared.empty() &&
      context.now < context.status().progress.since + shortest)
    return step_pending("draining its load balancers' connections");
  return pods;
}

Outcome leave_holder(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  if (outcome.kind == Outcome::Kind::done) context.status().holder = {};
  return outcome;
}

Outcome depart_at_once(MachineContext& /*context*/) { return step_done(); }

}  // namespace

constinit const StepDefinition confirm_idle_step{
    .act = &ClusterActs::confirm_idle,
    .check = job_outcome,
    .deadline = &Timers::drain,
    .on_failure = OnFailure::call_off,
};

// Marks where a Node leaves production. The life cycle then enters the state that its Disruption
// names.
constinit const StepDefinition depart_step{
    .check = depart_at_once,
    .deadline = &Timers::bmc,
};

constinit const StepDefinition drain_step{
    .act = &ClusterActs::drain,
    .check = drain_pods_and_connections,
    .deadline = drain_deadline,
    .may_overrun = grants_grace,
    .on_failure = OnFailure::skip_silently,
};

constinit const StepDefinition delete_pods_step{
    .act = &ClusterActs::delete_pods,
    .check = job_outcome,
    .deadline = &Timers::drain,
    .on_failure = OnFailure::skip,
};

constinit const StepDefinition leave_step{
    .act = &ClusterActs::leave,
    .check = leave_holder,
    .deadline = &Timers::bmc,
    .on_failure = OnFailure::skip_and_drop_holder,
};

}  // namespace nimbus::controller
