#include "controller/machines/lifecycle.h"

#include <cassert>

#include "api/transitions.h"
#include "base/text.h"
#include "controller/clusters/pods.h"
#include "controller/clusters/signals.h"
#include "controller/machines/boot_failures.h"
#include "controller/machines/power.h"
#include "controller/machines/steps.h"
#include "controller/machines/tracking.h"
#include "redfish/session.h"

namespace nimbus::controller {
namespace {

using api::Trigger;

// Whether it is a Node that is to be booted again, and then to be one still.
bool is_away(State state) { return api::is_rebooting(state) || state == State::maintenance; }

bool is_departing(const api::MachineStatus& status) {
  return !status.steps.empty() && status.steps.back().action == Action::depart;
}

// Such as "rma was asked for by ann: fan 2 has stopped".
std::string describe_request(const std::string& request) {
  const std::vector<std::string> words = split(request, ' ');
  const std::string note = join(std::span(words).subspan(std::min<size_t>(2, words.size())), " ");
  return excerpt(fmt::format("{} was asked for {}", words.front(), note), 380);
}

// Empty unless the console server has noted them for this very step.
std::string last_console_lines(const api::Machine& machine) {
  const std::string start = fmt::format("{} ", machine.status.progress.serial);
  if (!machine.console.starts_with(start)) return {};
  return "; its console last showed: " + excerpt(machine.console.substr(start.size()), 400);
}

class StateMachine {
 public:
  StateMachine(MachineContext& context, const Orders& orders)
      : context_(context), status_(context.status()), orders_(orders) {}

  void advance() {
    if (orders_.disruption) status_.disruption = *orders_.disruption;
    if (status_.state == State::unknown) fire(Trigger::registered, "it has been registered");
    if (status_.state == State::reboot_failed)
      fire(status_.disruption.only_cordons ? Trigger::kept_by_pool : Trigger::given_up,
           status_.cause);
    if (status_.steps.empty() || !current_step().is_uninterruptible) {
      take_request();
      check_hardware();
      follow_holder();
      follow_disruption();
      take_power_request();
    }
    if (api::is_at_rest(status_.state) && status_.steps.empty()) choose_work();
    while (!status_.steps.empty() && take_step()) {
    }
    release_unused_claim();
    track_replacement(context_);
  }

 private:
  const StepDefinition& current_step() const { return definition_of(context_.step().action); }

  void begin(State state, Steps steps, const std::string& cause) {
    end_power_request(cause.empty() ? "other work came first" : cause);
    track_move(context_, state);
    if (std::exchange(status_.state, state) != state) {
      status_.since = context_.now;
      status_.failed_step.reset();
      status_.cause = excerpt(cause, 1000);
      // A Node stays up until its DPU has all that it is to boot.
      if (is_away(state)) steps.insert(steps.begin(), {Action::fetch_image});
    }
    if (api::is_at_rest(state) && !status_.boot.fallback.empty())
      status_.boot.image = std::exchange(status_.boot.fallback, "");
    status_.steps = std::move(steps);
    begin_step(context_);
  }

  void enter(State state, const std::string& cause) {
    status_.update.reset();
    if (state == State::fail) status_.failed_in = status_.state;
    begin(state, program_of(state, context_), cause);
  }

  const api::Transition* transition_on(Trigger trigger) const {
    return api::find_transition(status_.state, trigger, status_.is_suspect());
  }

  // Enters the state that the table gives. Where it gives none, the present state begins again.
  void fire(Trigger trigger, const std::string& cause) {
    const api::Transition* transition = transition_on(trigger);
    if (transition == nullptr) return enter(status_.state, cause);
    // Whoever triages it needs to know why it was under suspicion.
    if (transition->to == State::triage && transition->guard == api::Transition::Guard::if_suspect)
      return enter(State::triage, fmt::format("{}; then {}", status_.returning.suspicion, cause));
    enter(transition->to, cause);
  }

  State state_to_retry() const {
    const bool is_repeatable = api::is_day_one(status_.failed_in) &&
                               api::allows(State::fail, Trigger::command, status_.failed_in);
    return is_repeatable ? status_.failed_in : State::onboard;
  }

  void take_request() {
    if (std::exchange(status_.request, context_.machine.request) == status_.request) return;
    const std::string word = split(status_.request, ' ').front();
    State state =
        word == "retry" ? state_to_retry() : api::state_named(word).value_or(State::unknown);
    if (word == "enrol") state = State::onboard;
    if (!api::refusal_of_move(status_.state, state).empty()) return;
    status_.loss = {};  // Someone is seeing to it.
    const std::string asked = describe_request(status_.request);
    if (api::is_parked(state)) return park(state, asked);

    // Only `enrol` accepts another TPM or baseline, and `retry` never accepts a missing drive.
    if (word == "enrol") status_.host = {};
    if (word != "retry" && status_.failed_step == Action::erase) status_.drives.clear();
    if (status_.certified_parts.empty() || status_.holder.cluster.empty() ||
        !status_.host.is_clean())
      state = State::onboard;
    const bool is_up = state != State::onboard && status_.checks[Check::cluster].passes();
    begin(state, (is_up ? Steps() : bring_up(context_)) + program_of(state, context_), asked);
  }

  // A DPU that has no power cannot confirm what it is to serve, so that step is not waited for.
  void take_power_request() {
    const bool is_free = status_.steps.empty() ||
                         (status_.holder.cluster.empty() && status_.is_at(Action::offer_boot));
    const api::PowerRequest* request =
        is_free ? next_power_request(context_.machine, context_.world) : nullptr;
    if (request == nullptr) return;
    const Remedy way = way_to_power(context_, request->spec.action);
    begin(way.state, way.steps, way.cause);
    status_.power = {request->meta.uid, !way.steps.empty()};
  }

  void end_power_request(const std::string& failure) {
    if (std::exchange(status_.power.is_running, false))
      status_.power.failure = excerpt(failure, 400);
  }

  // Whoever repairs it needs the fault, however often it is moved on.
  void park(State state, const std::string& asked) {
    std::string fault =
        api::is_parked(status_.state) ? status_.cause : join(status_.disruption.faults);
    if (fault.empty()) fault = status_.returning.suspicion;
    const std::string cause =
        fault.empty() ? asked : fmt::format("{}; then {}", excerpt(fault, 600), asked);
    enter(state, cause);
    status_.cause = excerpt(cause, 1000);  // Also if it was in that state already.
  }

  // While a host boots, its BMC may show it without parts or secure boot.
  void check_hardware() {
    const bool is_running = api::is_at_rest(status_.state) ||
                            (!status_.steps.empty() && current_step().checks_hardware);
    const Check& hardware = status_.checks[Check::hardware];
    // In a pool it is a fault like any other.
    if (context_.machine.pool_claim() != nullptr && api::is_serving(status_.state)) return;
    if (is_running && hardware.fails() && context_.missing_inventory().empty())
      fire(Trigger::hardware_failed, hardware.message);
  }

  void follow_holder() {
    if (status_.state != State::delivery && status_.state != State::production) return;
    const api::Holder wanted = context_.wanted_holder();
    if (status_.holder.is_a_tenant()) {
      if (wanted != status_.holder)
        fire(Trigger::taken_back, fmt::format("it is no longer {}'s", status_.holder.tenant));
    } else if (!wanted.is_a_tenant()) {
      fire(Trigger::taken_back, "its delivery was called off");
    }
  }

  // It waits, cordoned, while its tenant has as many under test as it may.
  bool may_leave_for(State state) const {
    return state != State::unknown &&
           (state != State::triage || orders_.may_retest ||
            status_.disruption.removal != api::Disruption::Removal::none ||
            has_proven_fault(context_.machine, context_.world));
  }

  // A stored disruption is not acted on: the cluster must have been seen in this very pass.
  void follow_disruption() {
    if (status_.state == State::delivery &&
        status_.disruption.removal != api::Disruption::Removal::none && orders_.disruption)
      return fire(Trigger::taken_back, "its pool no longer needs it");
    if (status_.state != State::production) return;
    const bool is_free = status_.steps.empty() || is_departing(status_);
    if (const State state = status_.disruption.at_once();
        orders_.disruption && may_leave_for(state) && (is_free || status_.is_at(Action::join)))
      return depart(state);
    if (!is_free) return;
    const bool is_due = orders_.disruption && may_leave_for(status_.disruption.once_idle()) &&
                        (context_.may_be_idle() || context_.node() == nullptr);
    if (is_due != is_departing(status_))
      begin(State::production, is_due ? Steps{{Action::confirm_idle}, {Action::depart}} : Steps(),
            "");
  }

  void depart(State state) {
    api::Disruption& disruption = status_.disruption;
    std::string cause =
        disruption.faults.empty() ? "its tenant asked for it" : join(disruption.faults);
    if (status_.checks[Check::hardware].fails()) cause = status_.checks[Check::hardware].message;
    if (api::is_rebooting(state)) {
      if (state == State::reboot) disruption.reboots.push_back(context_.now);
      if (disruption.pending != State::triage) disruption.pending = {};
      disruption.urgent = {};
    }
    if (state == State::triage && !has_proven_fault(context_.machine, context_.world)) {
      status_.returning.suspicion = excerpt(cause, 400);
      return fire(Trigger::unproven_fault, cause);
    }
    assert(api::allows(status_.state, Trigger::requested, state));
    enter(state, state == State::release ? "its pool no longer needs it" : cause);
  }

  // It counts towards its pool for as long as the tenant has any of it.
  void release_unused_claim() {
    const api::PoolClaim* claim = context_.machine.pool_claim();
    if (status_.holder.is_a_tenant()) return;
    const bool is_spare = status_.state == State::ready || status_.state == State::maintenance;
    const bool is_called_off = status_.disruption.removal != api::Disruption::Removal::none ||
                               !context_.wanted_holder().is_a_tenant();
    if (claim != nullptr && status_.state != State::delivery &&
        (!is_spare || is_called_off ||
         context_.now >= std::max(claim->since, context_.observed.since) + context_.timers().boot))
      status_.released_claim = claim->since;
    if (context_.machine.pool_claim() == nullptr) status_.disruption = {};
  }

  bool can_deliver_to(const api::Holder& wanted) const {
    const bool pool_is_ready = !context_.machine.spec.pool ||
                               (!status_.disruption.profile.empty() &&
                                status_.disruption.removal == api::Disruption::Removal::none);
    return status_.state == State::ready && wanted.is_a_tenant() && pool_is_ready &&
           status_.host.is_clean() && context_.obstacle_to(wanted).empty() &&
           std::ranges::all_of(status_.checks, &Check::passes) &&
           unproven_dpu(context_, context_.timers().proof).empty();
  }

  void choose_work() {
    std::optional<Remedy> work = remedy_for(context_);
    if (const api::Holder wanted = context_.wanted_holder(); !work && can_deliver_to(wanted))
      return fire(Trigger::assigned, "it has been given to " + wanted.tenant);
    if (!work && orders_.update) {
      status_.update = orders_.update;
      work = way_to_update(context_);
    }
    if (work) begin(work->state, work->steps, work->cause);
  }

  // Returns whether it has moved on.
  bool take_step() {
    const api::Step step = status_.steps.front();
    if (step.action == Action::depart) {
      depart(status_.disruption.once_idle());
      return true;
    }
    const Outcome outcome = judge_step(context_);
    status_.progress.message = excerpt(outcome.message, 1000);
    if (outcome.kind == Outcome::Kind::done)
      next_step();
    else if (outcome.kind == Outcome::Kind::failed)
      handle_failure(step, fmt::format("{} failed: {}", step.text(), outcome.message) +
                               last_console_lines(context_.machine));
    else if (is_overdue(context_))
      handle_failure(
          step, fmt::format("{} took more than {} s: {}", step.text(), deadline_of(context_) / 1s,
                            outcome.message.empty() ? "no answer came" : outcome.message) +
                    last_console_lines(context_.machine));
    else
      return false;
    return true;
  }

  // The Node has been drained, so one boot serves for both. Versions are read once it is back.
  void add_update_to_reboot() {
    status_.update = orders_.update;
    const bool flashes = status_.target().firmware != status_.profile.firmware;
    Steps& steps = status_.steps;
    steps.insert(steps.begin(), {flashes ? Action::update_firmware : Action::await_network});
    if (flashes) add_version_check();
  }

  void add_version_check() {
    const auto after_boot = std::ranges::find_if(status_.steps, [](const api::Step& step) {
      return step.action == Action::lock || step.action == Action::run_tests ||
             step.action == Action::verify;
    });
    status_.steps.insert(after_boot, {Action::check_versions});
  }

  void finish_update() {
    status_.profile = status_.target();
    status_.update.reset();
  }

  void next_step() {
    const bool has_drained = status_.is_at(Action::drain);
    status_.steps.erase(status_.steps.begin());
    if (has_drained && api::is_reconfiguring(status_.state) && orders_.update)
      add_update_to_reboot();
    begin_step(context_);
    if (!status_.steps.empty()) return;
    end_power_request("");
    finish_update();
    if (transition_on(Trigger::steps_done) != nullptr)
      fire(Trigger::steps_done, fmt::format("{} is done", name(status_.state)));
  }

  // Nothing has been done to the host yet. A reboot that is only wanted is called off, if it was
  // for the image or has no other; one that mends something goes on with the image that it has.
  void do_without_image(const std::string& cause) {
    const State state = status_.state;
    if (state == State::delivery) return begin_step(context_);
    if (!boot_report(context_).value_or(api::BootReport()).is_refused)
      blame_image(context_, "its DPU could not fetch it in time");
    const bool has_another = can_fall_back();
    if (has_another) status_.boot.image = status_.boot.fallback;
    const bool is_only_wanted = (state == State::power_reset || api::is_reconfiguring(state)) &&
                                status_.disruption.faults.empty() &&
                                status_.checks[Check::cluster].passes();
    if (is_only_wanted && (api::is_reconfiguring(state) || !has_another))
      return begin(transition_on(Trigger::called_off)->to, {{Action::clear_requests}}, cause);
    next_step();
  }

  bool can_fall_back() const {
    return status_.boot.image != status_.boot.fallback &&
           context_.world.images.find(status_.boot.fallback) != nullptr;
  }

  // At a release, it fetched our loader and went no further, as it would with changed keys.
  bool refuses_our_image() const {
    const auto stage = boot_report(context_).value_or(api::BootReport()).stage;
    return status_.state == State::release && stage == config::boot::Stage::loader_fetched;
  }

  // Returns whether it goes back to the image that it ran. A host that never asked for the new one,
  // or a cluster that cannot be seen, says nothing of it.
  bool recover_from_boot() {
    const auto stage = boot_report(context_).value_or(api::BootReport()).stage;
    const bool never_asked =
        stage == config::boot::Stage::no_dhcp || stage == config::boot::Stage::dhcp_answered;
    if (never_asked || context_.view() == nullptr) return false;
    blame_image(context_, status_.progress.message);
    if (!is_away(status_.state) || !can_fall_back()) return false;
    status_.boot.image = status_.boot.fallback;
    status_.steps = Steps{{Action::withdraw_token}} + reboot();
    if (status_.target().firmware != status_.profile.firmware) add_version_check();
    begin_step(context_);
    return true;
  }

  // Returns whether PowerOff is tried again. Deleting the Node of Pods that may still be running
  // would have them started elsewhere too, so it is tried for as long as there may be any.
  bool retry_power_off() {
    if (std::ranges::count(status_.steps, api::Step{Action::delete_pods}) == 0) return false;
    if (!may_run_pods()) {
      std::erase(status_.steps, api::Step{Action::delete_pods});
      return false;
    }
    begin_step(context_);
    return true;
  }

  void skip_step(const std::string& cause) {
    end_power_request(cause);
    if (api::is_parked(status_.state))
      status_.cause = excerpt(fmt::format("{}; then {}", status_.cause, cause), 2000);
    next_step();
  }

  void handle_failure(const api::Step& step, const std::string& cause) {
    const bool is_parked = api::is_parked(status_.state);
    switch (definition_of(step.action).on_failure) {
      case OnFailure::skip:
        return skip_step(cause);
      case OnFailure::skip_silently:
        return next_step();
      case OnFailure::skip_and_drop_holder:
        status_.holder = {};
        return skip_step(cause);
      case OnFailure::do_without_image:
        return do_without_image(cause);
      case OnFailure::call_off:
        return fire(Trigger::became_busy, "it became busy");
      case OnFailure::boot_previous_image:
        if (refuses_our_image()) return fire(Trigger::attestation_failed, cause);
        if (!api::is_at_rest(status_.state) && recover_from_boot()) return;
        break;
      case OnFailure::triage_if_mismatch:
        if (status_.host.mismatch.empty() || is_parked) break;
        return fire(Trigger::attestation_failed, cause);
      case OnFailure::retry_while_pods_may_run:
        if (retry_power_off()) return;
        break;
      case OnFailure::keep_update:
        if (!is_parked) finish_update();
        break;
      case OnFailure::abandon_update:
      case OnFailure::fail_state:
        break;
    }
    if (is_parked) return skip_step(cause);
    fail_step(step, cause);
  }

  void fail_step(const api::Step& step, const std::string& cause) {
    const State state = status_.state;
    // A tenant keeps its Node if an update failed before the host was touched.
    const bool is_unharmed =
        status_.update && definition_of(step.action).on_failure == OnFailure::abandon_update;
    if (status_.update)
      status_.failed_updates[status_.update->rollout] = {status_.update->revision,
                                                         excerpt(cause, 1000)};
    if (api::is_at_rest(state)) return enter(state, cause);
    if (is_unharmed && api::is_reconfiguring(state)) return enter(state, cause);  // Without it.
    if (is_unharmed && api::is_rebooting(state)) return fire(Trigger::called_off, cause);
    lose(step, cause);
  }

  // A tenant can make any step fail that needs its cluster or its VPC.
  void lose(const api::Step& step, const std::string& cause) {
    const State state = status_.state;
    const bool is_pooled = context_.machine.pool_claim() != nullptr &&
                           status_.holder.is_a_tenant() && state != State::release;
    const std::string profile = is_pooled ? context_.image() : "";
    const bool is_in_doubt = is_pooled && !status_.update &&
                             executor_of(step.action) != Executor::bmc &&
                             !has_proven_fault(context_.machine, context_.world);
    if (is_in_doubt) status_.returning.suspicion = excerpt(cause, 400);
    const api::Loss earlier = status_.loss;
    fire(is_in_doubt ? Trigger::step_failed_in_doubt : Trigger::step_failed, cause);
    if (status_.state == State::fail) status_.failed_step = step.action;
    // A cluster that cannot be seen says nothing of the image.
    if (!is_pooled || context_.view() == nullptr) return;
    const bool is_repeat = earlier.profile == profile && earlier.cluster == status_.loss.cluster;
    status_.loss.profile = profile;
    status_.loss.boot_failures = 1 + (is_repeat ? earlier.boot_failures : 0);
  }

  bool may_run_pods() const {
    if (!context_.world.is_current(status_.holder) || context_.cluster() == nullptr) return false;
    return context_.view() == nullptr || has_pods(context_.name(), context_.view()->pods);
  }

  MachineContext& context_;
  api::MachineStatus& status_;
  const Orders& orders_;
};

bool is_forfeit(const api::Machine& machine, const World& world) {
  const api::Holder& claim = machine.status.claim;
  if (machine.has_released_claim() && machine.spec.pool->cluster == machine.cluster_id())
    return true;
  return !claim.tenant.empty() && claim.tenant == machine.spec.tenant && !world.is_current(claim);
}

}  // namespace

void advance(MachineContext& context, const Orders& orders) {
  api::MachineStatus& status = context.status();
  status.claim = claim_on(context.machine, context.world);
  track_use(context);
  StateMachine(context, orders).advance();
  track_use(context);
  if (status.holder == api::Holder()) status.boot = {};
}

bool awaits_orders(const api::Machine& machine) {
  const api::MachineStatus& status = machine.status;
  if (api::is_reconfiguring(status.state)) return status.is_at(Action::drain);
  return (status.state == State::delivery || status.state == State::production) &&
         (is_departing(status) || status.disruption.at_once() != State::unknown ||
          status.disruption.once_idle() != State::unknown);
}

api::Holder claim_on(const api::Machine& machine, const World& world) {
  const std::string& tenant = machine.spec.tenant;
  if (machine.status.claim.tenant == tenant) return machine.status.claim;
  const kube::Namespace* ns = world.namespaces.find(tenant);
  if (ns == nullptr || ns->meta.deleting) return {};
  return {tenant, ns->meta.uid};
}

std::optional<api::Machine::Spec> tidied_spec(const api::Machine& machine, const World& world) {
  const bool forfeits = is_forfeit(machine, world);
  if (!forfeits && (!machine.spec.pool || machine.pool_claim() != nullptr)) return std::nullopt;
  return machine.assigned_to(forfeits ? Name() : machine.cluster_id());
}

bool needs_release(const api::Machine& machine) {
  const api::MachineStatus& status = machine.status;
  return status.holder.is_a_tenant() ||
         (status.state == State::release &&
          std::ranges::count(status.steps, api::Step{Action::erase}));
}

std::string bmc_address_error(const api::Machine& machine) {
  for (const auto& [part, bmc] : machine.bmcs())
    if (const auto address = redfish::Address::parse(bmc.address); !address)
      return fmt::format("{}.bmc.address: {}",
                         part == api::the_host ? "spec" : fmt::format("spec.dpus[{}]", part),
                         address.error());
  return {};
}

}  // namespace nimbus::controller
