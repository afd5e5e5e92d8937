#include "controller/machines/steps.h"

#include "controller/clusters/attachments.h"
#include "controller/clusters/pods.h"
#include "controller/clusters/signals.h"
#include "controller/machines/boot_steps.h"
#include "controller/machines/checks.h"
#include "controller/machines/enrolment.h"
#include "controller/machines/programs.h"
#include "controller/networks/status.h"

namespace nimbus::controller {
namespace {

using api::Action;
using api::Check;

struct Traits {
  Executor worker;
  Duration api::Timers::* deadline;
};

Traits traits_of(Action action) {
  using enum Action;
  using api::Timers;
  switch (action) {
    case power_off:
    case power_on:
    case configure:
    case wipe_dpu:
      return {Executor::bmc, &Timers::bmc};
    case download:
    case install:
    case flash:
    case restart_bmc:
    case erase:
      return {Executor::bmc, &Timers::flash};
    case end_enrolment:
    case withdraw_token:
    case leave:
      return {Executor::cluster, &Timers::bmc};
    case offer_boot:
      return {Executor::cluster, &Timers::boot};
    case run_tests:
      return {Executor::cluster, &Timers::test};
    case confirm_idle:
    case drain:
    case delete_pods:
      return {Executor::cluster, &Timers::drain};
    case await_dpu:
    case attach:
    case detach:
    case fetch_image:
    case await_boot_files:
    case join:
    case clear_requests:
    case verify:
    case watch:
      return {Executor::planner, &Timers::boot};
    case await_network:
      return {Executor::planner, &Timers::grace};
    case certify:
      return {Executor::planner, &Timers::certify};
    default:
      return {Executor::planner, &Timers::bmc};
  }
}

Outcome done_unless(const std::string& obstacle) {
  return obstacle.empty() ? step_done() : step_pending("{}", obstacle);
}

Outcome expand(MachineContext& context, const Steps& more) {
  Steps& steps = context.status().steps;
  steps.insert(steps.begin() + 1, more.begin(), more.end());
  return step_done();
}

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

Outcome await_settings(const MachineContext& context, const std::string& dpu) {
  if (context.inventory(dpu) == nullptr) return step_pending("{}", context.missing_inventory());
  return done_unless(
      first_difference(context.wanted_settings(dpu), context.inventory(dpu)->settings));
}

Outcome apply_settings(MachineContext& context, const std::string& dpu) {
  Outcome in_force = await_settings(context, dpu);
  if (in_force.kind == Outcome::Kind::done || context.inventory(dpu) == nullptr) return in_force;
  return expand(context, restart_for_settings(dpu));
}

// A DPU that is off, or that still runs its old system, leaves a status that looks well.
Outcome await_dpu(const MachineContext& context, const std::string& name) {
  const api::DpuRecord& record = context.status().dpus.at(name);
  const api::Dpu* dpu = context.world.dpus.find(name);
  if (dpu == nullptr || dpu->status.enrolment != record.enrolment)
    return step_pending("the operator of {} has not enrolled yet", name);
  if (const auto trouble = dpu_problem(name, context.world, context.now))
    return step_pending("{}", trouble->message);
  return record.run == record.stale_run ? step_pending("{} has not started again yet", name)
                                        : step_done();
}

Outcome check_versions(const MachineContext& context) {
  if (const std::string problem = context.missing_inventory(); !problem.empty())
    return step_pending("{}", problem);
  for (const auto& [part, bmc] : context.machine.bmcs())
    for (const api::Component& component : context.outdated_in(part))
      return step_failed(
          "after its update, on {}, {}", describe_part(part),
          first_difference({{component.id, component.version}}, context.inventory(part)->firmware));
  return step_done();
}

Outcome await_network(const MachineContext& context) {
  const auto& wanted = context.status().target().network;
  for (const api::MachineDpu& listed : context.machine.spec.dpus) {
    if (const auto trouble = dpu_problem(listed.name, context.world, context.now))
      return step_pending("{}", trouble->message);
    const api::Dpu& dpu = *context.world.dpus.find(listed.name);
    if (dpu.spec.network != wanted || !dpu.has_applied(dpu.meta.generation) ||
        dpu.status.tuning != wanted->dataplane)
      return step_pending("{} does not have the settings in force yet", listed.name);
  }
  return done_unless(unproven_dpu(context, context.timers().proof));
}

Outcome attach(MachineContext& context) {
  api::Holder& holder = context.status().holder;
  if (holder == api::Holder()) {
    const api::Holder onboarding{.tenant = api::system_namespace,
                                 .cluster = context.zone.spec.lifecycle.onboarding_cluster};
    const bool delivers = context.status().state == api::State::delivery;
    if (!delivers && onboarding.cluster.empty())
      return step_pending("its Zone has no spec.lifecycle.onboardingCluster; name one");
    const api::Holder next = delivers ? context.wanted_holder() : onboarding;
    if (const std::string obstacle = context.obstacle_to(next); !obstacle.empty())
      return step_pending("{}", obstacle);
    holder = next;
  }
  if (holder.cluster.empty()) return expand(context, start_host(holder));
  if (const auto primary = primary_binding(context.machine, context.world)) {
    const Ready ready = binding_readiness(primary->binding, primary->dpu);
    const std::string obstacle =
        ready.ok ? missing_pool_vpc(context.machine, context.world, context.observed)
                 : ready.message;
    return obstacle.empty() ? expand(context, start_host(holder)) : step_pending("{}", obstacle);
  }
  const api::VpcAttachment* attachment = context.world.attachments.find(
      Name{holder.tenant, api::Cluster::attachment_of(context.name())});
  return step_pending("joining its cluster's VPC: {}",
                      attachment != nullptr ? attachment->status.ready.message : "not yet asked");
}

// The Node's planner does it. Waiting to see that, we cannot take an old request for a new one.
Outcome clear_requests(const MachineContext& context) {
  if (!context.status().holder.is_a_tenant()) return step_done();
  const kube::Node* node = context.node();
  if (node == nullptr) return step_pending("its Node cannot be seen");
  const bool is_cordoned = api::is_rebooting(context.status().state) && has_users_cordon(*node);
  return done_unless(is_cordoned ? "its user's cordon"
                                 : join(cleared_by_rebooting(*node, context.zone)));
}

// A tenant's reboot mends no DPU, and that is no reason to take its Node away.
bool is_excused(size_t check, api::State state) {
  return api::is_rebooting(state) && state != api::State::power_cycle &&
         (check == Check::dpu_firmware || check == Check::dpu_config);
}

Outcome verify(const MachineContext& context, Duration proof) {
  if (const std::string problem = context.missing_inventory(); !problem.empty())
    return step_pending("{}", problem);
  if (const std::string unproven = unproven_dpu(context, proof); !unproven.empty())
    return step_pending("{}", unproven);
  for (size_t i = 0; i < Check::names.size(); ++i)
    if (const Check& check = context.status().checks[i];
        !check.passes() && !is_excused(i, context.status().state))
      return step_pending("{}: {}", Check::names[i], check.message);
  return step_done();
}

// A fault that its tenant could have forged counts once the platform's own Node shows it.
Outcome verify_after_tests(const MachineContext& context) {
  if (context.status().state == api::State::test && context.node() != nullptr)
    if (const auto faults = severe_faults_of(*context.node(), context.zone); !faults.empty())
      return step_failed("its Node has {}", join(faults));
  return verify(context, context.timers().proof);
}

Outcome watch(const MachineContext& context) {
  const Duration seatrial = context.timers().seatrial;
  Outcome steady = verify(context, std::max(seatrial, context.timers().proof));
  const bool is_early = context.now < context.status().progress.since + seatrial;
  return steady.kind == Outcome::Kind::done && is_early ? step_pending("watching it") : steady;
}

Outcome detach(const MachineContext& context) {
  for (const api::MachineDpu& listed : context.machine.spec.dpus)
    if (const api::Dpu* dpu = context.world.dpus.find(listed.name);
        dpu != nullptr && (!dpu->spec.bindings.empty() || !dpu->status.boot.id.empty()))
      return step_pending("waiting for {} to confirm that it has left its VPCs", listed.name);
  return step_done();
}

Outcome job_outcome(MachineContext& context, Action action) {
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
  if (outcome.kind == Outcome::Kind::done && action == Action::leave) status.holder = {};
  return outcome;
}

// Other DPUs must learn that it drains, and the requests that it has just taken must end.
Outcome drain_pods_and_connections(MachineContext& context) {
  Outcome pods = job_outcome(context, Action::drain);
  const auto primary = primary_binding(context.machine, context.world);
  const Duration shortest = std::min<Duration>(5s, deadline_of(context) / 2);
  if (pods.kind == Outcome::Kind::done && primary && !primary->binding.interface().shared.empty() &&
      context.now < context.status().progress.since + shortest)
    return step_pending("draining its load balancers' connections");
  return pods;
}

}  // namespace

Executor executor_of(Action action) { return traits_of(action).worker; }

bool is_overdue(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (context.now < std::max(status.progress.since, context.observed.since) + deadline_of(context))
    return false;
  const bool grants_grace = status.is_at(Action::drain) && api::is_rebooting(status.state);
  return !grants_grace || context.view() == nullptr ||
         !is_in_grace(context.name(), context.view()->pods, context.now);
}

Duration deadline_of(const MachineContext& context) {
  const api::Timers& timers = context.timers();
  const Action action = context.status().steps.front().action;
  if (action == Action::drain && api::is_rebooting(context.status().state))
    return timers.reboot_drain;
  const Duration usual = timers.*traits_of(action).deadline;
  if (action == Action::watch) return usual + timers.proof + timers.seatrial;
  return action == Action::verify || action == Action::await_network ? usual + timers.proof : usual;
}

void begin_step(MachineContext& context) {
  api::MachineStatus& status = context.status();
  status.progress = {status.progress.serial + 1, context.now};
  if (status.steps.empty()) return;
  const api::Step& step = status.steps.front();
  if (step.action == Action::offer_boot && !status.holder.cluster.empty())
    status.boot.token = new_token_id(context.machine, context.world);
  if (!status.dpus.contains(step.part)) return;
  api::DpuRecord& record = status.dpus.at(step.part);
  if (step.action == Action::install) {
    record.enrolment = new_token_id(context.machine, context.world);
    record.user = api::enrolled_user(step.part, record.enrolment);
  }
  if (const api::Dpu* dpu = context.world.dpus.find(step.part);
      dpu != nullptr && (step.action == Action::install || step.action == Action::power_off))
    record.stale_run = dpu->status.run;
}

Outcome judge_step(MachineContext& context) {
  const api::Step step = context.status().steps.front();
  if (step.part != api::the_host && !context.status().dpus.contains(step.part))
    return step_failed("spec.dpus no longer lists {}", step.part);
  switch (step.action) {
    case Action::inspect:
      return inspect(context);
    case Action::certify:
      return certify(context);
    case Action::apply_settings:
      return apply_settings(context, step.part);
    case Action::await_settings:
      return await_settings(context, step.part);
    case Action::await_dpu:
      return await_dpu(context, step.part);
    case Action::update_firmware:
      return context.missing_inventory().empty() ? expand(context, flashes_for(context))
                                                 : step_pending("{}", context.missing_inventory());
    case Action::check_versions:
      return check_versions(context);
    case Action::await_network:
      return await_network(context);
    case Action::attach:
      return attach(context);
    case Action::fetch_image:
      return fetch_image(context);
    case Action::await_boot_files:
      return await_boot_files(context);
    case Action::join:
      return join_cluster(context);
    case Action::clear_requests:
      return clear_requests(context);
    case Action::watch:
      return watch(context);
    case Action::verify:
      return verify_after_tests(context);
    case Action::drain:
      return drain_pods_and_connections(context);
    case Action::detach:
      return detach(context);
    default:
      return job_outcome(context, step.action);
  }
}

// A BMC may list fewer while its host is off, and a tenant can hide one. So a drive is taken to
// have gone only if a host runs without it after an erasure, or after one has failed for the lack
// of it.
void track_drives(MachineContext& context) {
  const redfish::Inventory* inventory = context.inventory(api::the_host);
  if (inventory == nullptr) return;
  api::MachineStatus& status = context.status();
  const bool has_failed_to_erase =
      status.state == api::State::fail && status.cause.starts_with(name(Action::erase));
  if (inventory->is_up && (status.is_at(Action::certify) || has_failed_to_erase))
    status.drives.clear();
  for (const auto& [path, identity] : inventory->drives) status.drives[path] = identity;
}

void track_dpus(MachineContext& context) {
  auto before = std::exchange(context.status().dpus, {});
  for (const api::MachineDpu& listed : context.machine.spec.dpus) {
    api::DpuRecord& record = context.status().dpus[listed.name] = before[listed.name];
    if (const api::Dpu* dpu = context.world.dpus.find(listed.name);
        dpu != nullptr && dpu->status.enrolment != record.enrolment)
      if (std::string user = user_enrolled_by(record.enrolment, context.world); !user.empty())
        record.user = std::move(user);
    const bool forwards = !dpu_problem(listed.name, context.world, context.now);
    const std::string run = forwards ? context.world.dpus.find(listed.name)->status.run : "";
    if (std::exchange(record.run, run) != run) record.steady_since = context.now;
  }
}

std::string unproven_dpu(const MachineContext& context, Duration proof) {
  for (const auto& [name, record] : context.status().dpus)
    if (record.run.empty() || context.now < record.steady_since + proof)
      return fmt::format("{} has not forwarded for {} s without a break", name, proof / 1s);
  return {};
}

}  // namespace nimbus::controller
