// The steps that watch and test a running Machine before it is trusted.
#include "base/text.h"
#include "controller/clusters/signals.h"
#include "controller/machines/steps.h"
#include "controller/machines/tracking.h"

namespace nimbus::controller {
namespace {

// Nothing on a fabric costs a tenant its Node. A spare can wait in `ready` for a Fabric or a cable,
// but its tests need its partition. Bare metal has no driver yet, so its links may be down.
bool is_excused_on_fabric(size_t check, const api::MachineStatus& status) {
  if (api::is_rebooting(status.state)) return true;
  const bool delivers = status.state == api::State::delivery;
  if (check == Check::fabric_links)
    return !api::is_day_one(status.state) && !(delivers && !status.holder.cluster.empty());
  return !delivers && status.checks[check].fails() &&
         status.checks[check].reason != api::membership::drifted;
}

// A tenant's reboot mends no firmware or DPU, and that is no reason to take its Node away. A spare
// can wait in `ready` for an admin to accept its lockdown.
bool is_excused(size_t check, const api::MachineStatus& status) {
  if (check == Check::verification || status.checks[check].reason == api::drift::partial_lockdown)
    return true;
  if (check == Check::fabric_membership || check == Check::fabric_links)
    return is_excused_on_fabric(check, status);
  return api::is_rebooting(status.state) && status.state != api::State::power_cycle &&
         (check == Check::dpu_firmware || check == Check::dpu_config ||
          check == Check::host_firmware);
}

// Whatever steps it has been through, such as an earlier release's, no spare gets past this
// unclean.
bool must_catch_up(const api::MachineStatus& status) {
  return !status.holder.is_a_tenant() && !status.host.is_clean();
}

Outcome verify(MachineContext& context, Duration proof) {
  if (must_catch_up(context.status()))
    return expand(context, catch_up(context) + Steps{context.step()});
  if (const std::string problem = context.missing_inventory(); !problem.empty())
    return step_pending("{}", problem);
  if (const std::string unproven = unproven_dpu(context, proof); !unproven.empty())
    return step_pending("{}", unproven);
  for (size_t i = 0; i < Check::names.size(); ++i)
    if (const Check& check = context.status().checks[i];
        !check.passes() && !is_excused(i, context.status()))
      return step_pending("{}: {}", Check::names[i], check.message);
  return step_done();
}

// A fault that its tenant could have forged counts once the platform's own Node shows it.
Outcome verify_after_tests(MachineContext& context) {
  if (context.status().state == api::State::test && context.node() != nullptr)
    if (const auto faults = severe_faults_of(*context.node(), context.zone); !faults.empty())
      return step_failed("its Node has {}", join(faults));
  return verify(context, context.timers().proof);
}

Duration verify_deadline(const MachineContext& context) {
  return context.timers().boot + context.timers().proof;
}

Outcome watch(MachineContext& context) {
  const Duration seatrial = context.timers().seatrial;
  Outcome steady = verify(context, std::max(seatrial, context.timers().proof));
  const bool is_early =
      context.now < context.status().progress.since + seatrial && !must_catch_up(context.status());
  return steady.kind == Outcome::Kind::done && is_early ? step_pending("watching it") : steady;
}

Duration watch_deadline(const MachineContext& context) {
  return verify_deadline(context) + context.timers().seatrial;
}

}  // namespace

constinit const StepDefinition watch_step{
    .check = watch,
    .deadline = watch_deadline,
    .checks_hardware = true,
    .awaits_fabrics = true,
};

// The tests may run in a tenant's cluster, and no tenant may halt a rollout.
constinit const StepDefinition run_tests_step{
    .act = &ClusterActs::run_tests,
    .check = job_outcome,
    .deadline = &Timers::test,
    .on_failure = OnFailure::keep_update,
    .checks_hardware = true,
};

constinit const StepDefinition verify_step{
    .check = verify_after_tests,
    .deadline = verify_deadline,
    .checks_hardware = true,
    .awaits_fabrics = true,
};

}  // namespace nimbus::controller
