#include "controller/machine/steps.h"

#include "controller/cluster/attachments.h"
#include "controller/cluster/pods.h"
#include "controller/cluster/signals.h"
#include "controller/machine/boot_steps.h"
#include "controller/machine/checks.h"
#include "controller/machine/enrolment.h"
#include "controller/machine/programs.h"
#include "controller/vpc/status.h"

namespace nimbus::controller {
namespace {

using api::Action;
using api::Check;

struct Traits {
  Worker worker;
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
      return {Worker::bmc, &Timers::bmc};
    case download:
    case install:
    case flash:
    case restart_bmc:
    case erase:
      return {Worker::bmc, &Timers::flash};
    case end_enrolment:
    case withdraw_token:
    case leave:
      return {Worker::cluster, &Timers::bmc};
    case offer_boot:
      return {Worker::cluster, &Timers::boot};
    case run_tests:
      return {Worker::cluster, &Timers::test};
    case confirm_idle:
    case drain:
    case delete_pods:
      return {Worker::cluster, &Timers::drain};
    case await_dpu:
    case attach:
    case detach:
    case fetch_image:
    case await_boot_files:
    case join:
    case clear_requests:
    case verify:
    case watch:
      return {Worker::planner, &Timers::boot};
    case await_network:
      return {Worker::planner, &Timers::grace};
    case certify:
      return {Worker::planner, &Timers::certify};
    default:
      return {Worker::planner, &Timers::bmc};
  }
}

Outcome done_unless(const std::string& obstacle) {
  return obstacle.empty() ? step_done() : step_pending("{}", obstacle);
}

Outcome expand(Situation& situation, const Steps& more) {
  Steps& steps = situation.status().steps;
  steps.insert(steps.begin() + 1, more.begin(), more.end());
  return step_done();
}

// A new Machine gets nothing that a canary has not tried.
Outcome inspect(Situation& situation) {
  const api::FirmwareBaseline* baseline = situation.world.baseline_of(situation.machine);
  if (baseline == nullptr || is_unreadable(baseline) || !baseline->status.proven.firmware)
    return step_pending("no FirmwareBaseline with proven versions selects it; create one");
  if (!situation.zone.status.proven.network) return step_pending("its Zone is not Ready");
  if (const std::string problem = situation.unsurveyed(); !problem.empty())
    return step_pending("{}", problem);
  situation.status().profile = baseline->status.proven.with(situation.zone.status.proven);
  situation.status().certified_parts.clear();
  return step_done();
}

Outcome certify(Situation& situation) {
  const Check& hardware = situation.status().checks[Check::hardware];
  if (const std::string problem = situation.unsurveyed(); !problem.empty() || !hardware.passes())
    return step_pending("{}", problem.empty() ? hardware.message : problem);
  for (const api::MachineDpu& listed : situation.machine.spec.dpus) {
    const api::Dpu* dpu = situation.world.dpus.find(listed.name);
    if (dpu == nullptr || dpu->status.ready.reason != api::dpu_reason::in_force)
      return step_pending("{}: {}", listed.name, dpu ? dpu->status.ready.message : "it is gone");
  }
  if (situation.zone.spec.lifecycle.needs_technician &&
      situation.machine.certified != micro_timestamp(situation.status().since))
    return step_pending("waiting for a technician's `nimbus machine certify {}`", situation.name());
  situation.status().certified_parts = parts_in(situation);
  return step_done();
}

Outcome await_settings(const Situation& situation, const std::string& dpu) {
  if (situation.survey(dpu) == nullptr) return step_pending("{}", situation.unsurveyed());
  return done_unless(
      first_difference(situation.wanted_settings(dpu), situation.survey(dpu)->settings));
}

Outcome apply_settings(Situation& situation, const std::string& dpu) {
  Outcome in_force = await_settings(situation, dpu);
  if (in_force.kind == Outcome::Kind::done || situation.survey(dpu) == nullptr) return in_force;
  return expand(situation, restart_for_settings(dpu));
}

// A DPU that is off, or that still runs its old system, leaves a status that looks well.
Outcome await_dpu(const Situation& situation, const std::string& name) {
  const api::DpuRecord& record = situation.status().dpus.at(name);
  const api::Dpu* dpu = situation.world.dpus.find(name);
  if (dpu == nullptr || dpu->status.enrolment != record.enrolment)
    return step_pending("the operator of {} has not enrolled yet", name);
  if (const auto trouble = trouble_of(name, situation.world, situation.now))
    return step_pending("{}", trouble->message);
  return record.run == record.stale_run ? step_pending("{} has not started again yet", name)
                                        : step_done();
}

Outcome check_versions(const Situation& situation) {
  if (const std::string problem = situation.unsurveyed(); !problem.empty())
    return step_pending("{}", problem);
  for (const auto& [part, bmc] : situation.machine.bmcs())
    for (const api::Component& component : situation.outdated_in(part))
      return step_failed(
          "after its update, on {}, {}", describe_part(part),
          first_difference({{component.id, component.version}}, situation.survey(part)->firmware));
  return step_done();
}

Outcome await_network(const Situation& situation) {
  const auto& wanted = situation.status().target().network;
  for (const api::MachineDpu& listed : situation.machine.spec.dpus) {
    if (const auto trouble = trouble_of(listed.name, situation.world, situation.now))
      return step_pending("{}", trouble->message);
    const api::Dpu& dpu = *situation.world.dpus.find(listed.name);
    if (dpu.spec.network != wanted || !dpu.has_applied(dpu.meta.generation) ||
        dpu.status.tuning != wanted->dataplane)
      return step_pending("{} does not have the settings in force yet", listed.name);
  }
  return done_unless(unproven_dpu(situation, situation.timers().proof));
}

Outcome attach(Situation& situation) {
  api::Holder& holder = situation.status().holder;
  if (holder == api::Holder()) {
    const api::Holder onboarding{.tenant = api::system_namespace,
                                 .cluster = situation.zone.spec.lifecycle.onboarding_cluster};
    const bool delivers = situation.status().state == api::State::delivery;
    if (!delivers && onboarding.cluster.empty())
      return step_pending("its Zone has no spec.lifecycle.onboardingCluster; name one");
    const api::Holder next = delivers ? situation.wanted_holder() : onboarding;
    if (const std::string obstacle = situation.obstacle_to(next); !obstacle.empty())
      return step_pending("{}", obstacle);
    holder = next;
  }
  if (holder.cluster.empty()) return expand(situation, start_host(holder));
  if (const auto primary = primary_binding(situation.machine, situation.world)) {
    const Ready ready = binding_readiness(primary->binding, primary->dpu);
    const std::string obstacle = ready.ok ? missing_pool_vpc(situation) : ready.message;
    return obstacle.empty() ? expand(situation, start_host(holder)) : step_pending("{}", obstacle);
  }
  const api::VpcAttachment* attachment = situation.world.attachments.find(
      Name{holder.tenant, api::Cluster::attachment_of(situation.name())});
  return step_pending("joining its cluster's VPC: {}",
                      attachment != nullptr ? attachment->status.ready.message : "not yet asked");
}

// The Node's planner does it. Waiting to see that, we cannot take an old request for a new one.
Outcome clear_requests(const Situation& situation) {
  if (!situation.status().holder.is_a_tenant()) return step_done();
  const kube::Node* node = situation.node();
  if (node == nullptr) return step_pending("its Node cannot be seen");
  const bool is_cordoned = api::is_rebooting(situation.status().state) && has_users_cordon(*node);
  return done_unless(is_cordoned ? "its user's cordon"
                                 : join(cleared_by_rebooting(*node, situation.zone)));
}

// A tenant's reboot mends no DPU, and that is no reason to take its Node away.
bool is_excused(size_t check, api::State state) {
  return api::is_rebooting(state) && state != api::State::power_cycle &&
         (check == Check::dpu_firmware || check == Check::dpu_config);
}

Outcome verify(const Situation& situation, Duration proof) {
  if (const std::string problem = situation.unsurveyed(); !problem.empty())
    return step_pending("{}", problem);
  if (const std::string unproven = unproven_dpu(situation, proof); !unproven.empty())
    return step_pending("{}", unproven);
  for (size_t i = 0; i < Check::names.size(); ++i)
    if (const Check& check = situation.status().checks[i];
        !check.passes() && !is_excused(i, situation.status().state))
      return step_pending("{}: {}", Check::names[i], check.message);
  return step_done();
}

// A fault that its tenant could have forged counts once the platform's own Node shows it.
Outcome verify_after_tests(const Situation& situation) {
  if (situation.status().state == api::State::test && situation.node() != nullptr)
    if (const auto faults = grave_faults_of(*situation.node(), situation.zone); !faults.empty())
      return step_failed("its Node has {}", join(faults));
  return verify(situation, situation.timers().proof);
}

Outcome watch(const Situation& situation) {
  const Duration seatrial = situation.timers().seatrial;
  Outcome steady = verify(situation, std::max(seatrial, situation.timers().proof));
  const bool is_early = situation.now < situation.status().progress.since + seatrial;
  return steady.kind == Outcome::Kind::done && is_early ? step_pending("watching it") : steady;
}

Outcome detach(const Situation& situation) {
  for (const api::MachineDpu& listed : situation.machine.spec.dpus)
    if (const api::Dpu* dpu = situation.world.dpus.find(listed.name);
        dpu != nullptr && (!dpu->spec.bindings.empty() || !dpu->status.boot.id.empty()))
      return step_pending("waiting for {} to confirm that it has left its VPCs", listed.name);
  return step_done();
}

Outcome report_of_errand(Situation& situation, Action action) {
  api::MachineStatus& status = situation.status();
  const auto attempt = situation.observed.attempts.find(situation.name());
  if (attempt == situation.observed.attempts.end() || !attempt->second.is_about(status.progress))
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
Outcome drain_pods_and_connections(Situation& situation) {
  Outcome pods = report_of_errand(situation, Action::drain);
  const auto primary = primary_binding(situation.machine, situation.world);
  const Duration shortest = std::min<Duration>(5s, deadline_of(situation) / 2);
  if (pods.kind == Outcome::Kind::done && primary && !primary->binding.interface().shared.empty() &&
      situation.now < situation.status().progress.since + shortest)
    return step_pending("draining its load balancers' connections");
  return pods;
}

}  // namespace

Worker worker_of(Action action) { return traits_of(action).worker; }

bool is_overdue(const Situation& situation) {
  const api::MachineStatus& status = situation.status();
  if (situation.now <
      std::max(status.progress.since, situation.observed.since) + deadline_of(situation))
    return false;
  const bool grants_grace = status.is_at(Action::drain) && api::is_rebooting(status.state);
  return !grants_grace || situation.view() == nullptr ||
         !is_in_grace(situation.name(), situation.view()->pods, situation.now);
}

Duration deadline_of(const Situation& situation) {
  const api::Timers& timers = situation.timers();
  const Action action = situation.status().steps.front().action;
  if (action == Action::drain && api::is_rebooting(situation.status().state))
    return timers.reboot_drain;
  const Duration usual = timers.*traits_of(action).deadline;
  if (action == Action::watch) return usual + timers.proof + timers.seatrial;
  return action == Action::verify || action == Action::await_network ? usual + timers.proof : usual;
}

void begin_step(Situation& situation) {
  api::MachineStatus& status = situation.status();
  status.progress = {status.progress.serial + 1, situation.now};
  if (status.steps.empty()) return;
  const api::Step& step = status.steps.front();
  if (step.action == Action::offer_boot && !status.holder.cluster.empty())
    status.boot.token = new_token_id(situation.machine, situation.world);
  if (!status.dpus.contains(step.part)) return;
  api::DpuRecord& record = status.dpus.at(step.part);
  if (step.action == Action::install) {
    record.enrolment = new_token_id(situation.machine, situation.world);
    record.user = api::enrolled_user(step.part, record.enrolment);
  }
  if (const api::Dpu* dpu = situation.world.dpus.find(step.part);
      dpu != nullptr && (step.action == Action::install || step.action == Action::power_off))
    record.stale_run = dpu->status.run;
}

Outcome judge_step(Situation& situation) {
  const api::Step step = situation.status().steps.front();
  if (step.part != api::the_host && !situation.status().dpus.contains(step.part))
    return step_failed("spec.dpus no longer lists {}", step.part);
  switch (step.action) {
    case Action::inspect:
      return inspect(situation);
    case Action::certify:
      return certify(situation);
    case Action::apply_settings:
      return apply_settings(situation, step.part);
    case Action::await_settings:
      return await_settings(situation, step.part);
    case Action::await_dpu:
      return await_dpu(situation, step.part);
    case Action::update_firmware:
      return situation.unsurveyed().empty() ? expand(situation, flashes_for(situation))
                                            : step_pending("{}", situation.unsurveyed());
    case Action::check_versions:
      return check_versions(situation);
    case Action::await_network:
      return await_network(situation);
    case Action::attach:
      return attach(situation);
    case Action::fetch_image:
      return fetch_image(situation);
    case Action::await_boot_files:
      return await_boot_files(situation);
    case Action::join:
      return join_cluster(situation);
    case Action::clear_requests:
      return clear_requests(situation);
    case Action::watch:
      return watch(situation);
    case Action::verify:
      return verify_after_tests(situation);
    case Action::drain:
      return drain_pods_and_connections(situation);
    case Action::detach:
      return detach(situation);
    default:
      return report_of_errand(situation, step.action);
  }
}

// A BMC may list fewer while its host is off, and a tenant can hide one. So a drive is taken to
// have gone only if a host runs without it after an erasure, or after one has failed for the lack
// of it.
void track_drives(Situation& situation) {
  const redfish::Survey* survey = situation.survey(api::the_host);
  if (survey == nullptr) return;
  api::MachineStatus& status = situation.status();
  const bool has_failed_to_erase =
      status.state == api::State::fail && status.cause.starts_with(name(Action::erase));
  if (survey->is_up && (status.is_at(Action::certify) || has_failed_to_erase))
    status.drives.clear();
  for (const auto& [path, identity] : survey->drives) status.drives[path] = identity;
}

void track_dpus(Situation& situation) {
  auto before = std::exchange(situation.status().dpus, {});
  for (const api::MachineDpu& listed : situation.machine.spec.dpus) {
    api::DpuRecord& record = situation.status().dpus[listed.name] = before[listed.name];
    if (const api::Dpu* dpu = situation.world.dpus.find(listed.name);
        dpu != nullptr && dpu->status.enrolment != record.enrolment)
      if (std::string user = user_enrolled_by(record.enrolment, situation.world); !user.empty())
        record.user = std::move(user);
    const bool forwards = !trouble_of(listed.name, situation.world, situation.now);
    const std::string run = forwards ? situation.world.dpus.find(listed.name)->status.run : "";
    if (std::exchange(record.run, run) != run) record.steady_since = situation.now;
  }
}

std::string unproven_dpu(const Situation& situation, Duration proof) {
  for (const auto& [name, record] : situation.status().dpus)
    if (record.run.empty() || situation.now < record.steady_since + proof)
      return fmt::format("{} has not forwarded for {} s without a break", name, proof / 1s);
  return {};
}

}  // namespace nimbus::controller
