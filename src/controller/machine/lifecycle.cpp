#include "controller/machine/lifecycle.h"

#include "base/text.h"
#include "controller/machine/checks.h"
#include "controller/machine/remedies.h"
#include "controller/machine/steps.h"
#include "redfish/session.h"

namespace nimbus::controller {
namespace {

using api::Action;
using api::Check;
using api::State;

bool is_rebooting(State state) {
  return state == State::power_reset || state == State::power_cycle;
}

State state_after(State state) {
  if (api::is_day_one(state)) return State(uint8_t(state) + 1);
  if (state == State::maintenance || state == State::release) return State::ready;
  return state == State::delivery || is_rebooting(state) ? State::production : state;
}

class Life {
 public:
  explicit Life(Situation& situation) : situation_(situation), status_(situation.status()) {}

  void advance(const std::optional<api::Update>& offered) {
    if (status_.state == State::unknown) enter(State::power_on, "it has been registered");
    if (status_.state == State::reboot_failed) enter(State::triage, status_.cause);
    // Cutting the power in the middle of a flash could ruin the part.
    if (!status_.is_at(Action::flash) && !status_.is_at(Action::install)) {
      take_request();
      mind_hardware();
      mind_holder();
    }
    if (api::is_at_rest(status_.state) && status_.steps.empty()) choose_work(offered);
    while (!status_.steps.empty() && take_step()) {
    }
  }

 private:
  void begin(State state, Steps steps, const std::string& cause) {
    if (std::exchange(status_.state, state) != state) {
      status_.since = situation_.now;
      status_.cause = excerpt(cause, 1000);
    }
    status_.steps = std::move(steps);
    begin_step(situation_);
  }

  void enter(State state, const std::string& cause) {
    status_.update.reset();
    if (state == State::fail) status_.failed_in = status_.state;
    begin(state, program_of(state, situation_), cause);
  }

  State state_to_retry() const {
    const bool is_repeatable = status_.failed_in >= State::zap && status_.failed_in <= State::test;
    return is_repeatable ? status_.failed_in : State::onboard;
  }

  void take_request() {
    if (std::exchange(status_.request, situation_.machine.request) == status_.request) return;
    const std::string word = split(status_.request, ' ').front();
    State state =
        word == "retry" ? state_to_retry() : api::state_named(word).value_or(State::unknown);
    if (!api::refusal_of_move(status_.state, state).empty()) return;
    if (api::is_parked(state)) return enter(state, "it was asked for");

    if (status_.certified_parts.empty() || status_.holder.cluster.empty()) state = State::onboard;
    const bool is_up = state != State::onboard && status_.checks[Check::cluster].passes();
    begin(state, (is_up ? Steps() : bring_up(situation_)) + program_of(state, situation_),
          "it was asked for");
  }

  // While a host boots, its BMC may show it without parts or secure boot.
  void mind_hardware() {
    const bool is_running = api::is_at_rest(status_.state) || status_.is_at(Action::certify) ||
                            status_.is_at(Action::watch) || status_.is_at(Action::run_tests) ||
                            status_.is_at(Action::verify);
    const Check& hardware = status_.checks[Check::hardware];
    if (is_running && hardware.fails() && situation_.unsurveyed().empty())
      enter(api::is_day_one(status_.state) ? State::fail : State::triage, hardware.message);
  }

  void mind_holder() {
    if (status_.state != State::delivery && status_.state != State::production) return;
    const api::Holder wanted = situation_.wanted_holder();
    if (status_.holder.is_a_tenant()) {
      if (wanted != status_.holder)
        enter(State::release, fmt::format("it is no longer {}'s", status_.holder.tenant));
    } else if (!wanted.is_a_tenant()) {
      enter(State::release, "its delivery was called off");
    }
  }

  bool can_deliver_to(const api::Holder& wanted) const {
    return status_.state == State::ready && wanted.is_a_tenant() &&
           situation_.obstacle_to(wanted).empty() &&
           std::ranges::all_of(status_.checks, &Check::passes) &&
           unproven_dpu(situation_, situation_.timers().proof).empty();
  }

  void choose_work(const std::optional<api::Update>& offered) {
    std::optional<Remedy> work = remedy_for(situation_);
    if (const api::Holder wanted = situation_.wanted_holder(); !work && can_deliver_to(wanted))
      return enter(State::delivery, "it has been given to " + wanted.tenant);
    if (!work && offered) {
      status_.update = offered;
      work = way_to_update(situation_);
    }
    if (work) begin(work->state, work->steps, work->cause);
  }

  // Returns whether it has moved on.
  bool take_step() {
    const api::Step step = status_.steps.front();
    const Outcome outcome = judge_step(situation_);
    const Duration deadline = deadline_of(step.action, situation_.timers());
    status_.progress.message = excerpt(outcome.message, 1000);
    if (outcome.kind == Outcome::Kind::done)
      next_step();
    else if (outcome.kind == Outcome::Kind::failed)
      give_up(step, fmt::format("{} failed: {}", step.text(), outcome.message));
    else if (situation_.now >=
             std::max(status_.progress.since, situation_.observed.since) + deadline)
      give_up(step, fmt::format("{} took more than {} s: {}", step.text(), deadline / 1s,
                                outcome.message.empty() ? "no answer came" : outcome.message));
    else
      return false;
    return true;
  }

  void next_step() {
    status_.steps.erase(status_.steps.begin());
    begin_step(situation_);
    if (!status_.steps.empty()) return;
    status_.profile = status_.target();
    status_.update.reset();
    if (const State next = state_after(status_.state); next != status_.state)
      enter(next, fmt::format("{} is done", name(status_.state)));
  }

  void give_up(const api::Step& step, const std::string& cause) {
    const State state = status_.state;
    if (step.action == Action::confirm_idle) return enter(State::production, "it became busy");
    if (step.action == Action::leave) status_.holder = {};
    if (api::is_parked(state) && step.action != Action::drain)
      status_.cause = excerpt(fmt::format("{}; then {}", status_.cause, cause), 2000);
    if (api::is_parked(state) || step.action == Action::drain || step.action == Action::leave ||
        step.action == Action::await_settings)
      return next_step();

    // A tenant keeps its Node if an update failed before the host was touched.
    const bool is_unharmed =
        status_.update && (step.action == Action::update_firmware || step.action == Action::flash);
    if (status_.update)
      status_.failed_updates[status_.update->rollout] = {status_.update->revision,
                                                         excerpt(cause, 1000)};
    if (api::is_at_rest(state)) return enter(state, cause);
    if (!is_rebooting(state)) return enter(State::fail, cause);
    enter(is_unharmed ? State::production : State::reboot_failed, cause);
  }

  Situation& situation_;
  api::MachineStatus& status_;
};

}  // namespace

api::MachineStatus advance(Situation situation, const std::optional<api::Update>& offered) {
  api::MachineStatus& status = situation.status();
  status.claim = claim_on(situation.machine, situation.world);
  track_dpus(situation);
  status.checks = run_checks(situation);
  Life(situation).advance(offered);
  if (status.holder == api::Holder()) status.boot = {};
  return status;
}

api::Holder claim_on(const api::Machine& machine, const World& world) {
  const std::string& tenant = machine.spec.tenant;
  if (machine.status.claim.tenant == tenant) return machine.status.claim;
  const kube::Namespace* space = world.namespaces.find(tenant);
  if (space == nullptr || space->meta.deleting) return {};
  return {tenant, space->meta.uid};
}

bool is_forfeit(const api::Machine& machine, const World& world) {
  const api::Holder& claim = machine.status.claim;
  return !claim.tenant.empty() && claim.tenant == machine.spec.tenant && !world.is_current(claim);
}

bool needs_release(const api::Machine& machine) {
  const api::MachineStatus& status = machine.status;
  return status.holder.is_a_tenant() ||
         (status.state == State::release &&
          std::ranges::count(status.steps, api::Step{Action::erase}));
}

std::string flaw_in_addresses(const api::Machine& machine) {
  for (const auto& [part, bmc] : machine.bmcs())
    if (const auto address = redfish::Address::parse(bmc.address); !address)
      return fmt::format("{}.bmc.address: {}",
                         part == api::the_host ? "spec" : fmt::format("spec.dpus[{}]", part),
                         address.error());
  return {};
}

}  // namespace nimbus::controller
