#include "api/transitions.h"

#include <fmt/format.h>

namespace nimbus::api {
namespace {

constexpr auto if_suspect = Transition::Guard::if_suspect;

// Where a failed step takes a Machine out of service. At rest it does not, and a reboot has a state
// of its own for that.
constexpr StateSet in_transit{Phase::day_one, State::maintenance, State::delivery, State::release};
constexpr StateSet in_service{Phase::spare, State::delivery, State::production, Phase::rebooting,
                              State::release};
constexpr StateSet any_state{State::unknown, Phase::day_one, in_service, State::reboot_failed,
                             Phase::parked};

constexpr auto transition_table = std::to_array<Transition>({
    // From a new Machine to a spare.
    {State::unknown, Trigger::registered, State::power_on},
    {State::power_on, Trigger::steps_done, State::onboard},
    {State::onboard, Trigger::steps_done, State::zap},
    {State::zap, Trigger::steps_done, State::seatrial},
    {State::seatrial, Trigger::steps_done, State::test},
    {State::test, Trigger::steps_done, State::ready},

    // To a tenant and back.
    {State::ready, Trigger::assigned, State::delivery},
    {State::delivery, Trigger::steps_done, State::production},
    {{State::delivery, State::production}, Trigger::taken_back, State::release},
    {State::release, Trigger::steps_done, State::test, if_suspect},
    {State::release, Trigger::steps_done, State::ready},

    // Repairs, updates and reboots.
    {State::ready, Trigger::needs_power_cycle, State::maintenance},
    {State::ready, Trigger::needs_reboot, State::maintenance},
    {State::maintenance, Trigger::steps_done, State::ready},
    {State::production, Trigger::needs_power_cycle, State::power_cycle},
    {State::production, Trigger::needs_reboot, State::power_reset},
    {State::production, Trigger::requested, State::reboot},
    {State::production, Trigger::requested, State::power_reset},
    {State::production, Trigger::requested, State::reconfigure},
    {State::production, Trigger::requested, State::reconfigure_and_test},
    {State::production, Trigger::requested, State::release},
    {State::production, Trigger::requested, State::triage},
    {Phase::rebooting, Trigger::steps_done, State::production},
    {Phase::rebooting, Trigger::called_off, State::production},
    // A spare has no tenant's Pods to wait for, unless it was retried before it had left a tenant.
    {{Phase::spare, State::power_reset, State::power_cycle},
     Trigger::became_busy,
     State::production},

    // Failures.
    {in_transit, Trigger::step_failed, State::triage, if_suspect},
    {in_transit, Trigger::step_failed, State::fail},
    {Phase::rebooting, Trigger::step_failed, State::reboot_failed},
    {{Phase::day_one, State::maintenance, State::delivery},
     Trigger::step_failed_in_doubt,
     State::release},
    {Phase::rebooting, Trigger::step_failed_in_doubt, State::reboot_failed},
    {Phase::day_one, Trigger::hardware_failed, State::triage, if_suspect},
    {Phase::day_one, Trigger::hardware_failed, State::fail},
    {in_service, Trigger::hardware_failed, State::triage},
    {{Phase::day_one, State::maintenance, State::release},
     Trigger::attestation_failed,
     State::triage},
    {State::production, Trigger::unproven_fault, State::release},
    {State::reboot_failed, Trigger::kept_by_pool, State::production},
    {State::reboot_failed, Trigger::given_up, State::release, if_suspect},
    {State::reboot_failed, Trigger::given_up, State::triage},

    // `nimbus machine`.
    {any_state, Trigger::command, State::triage},
    {Phase::parked, Trigger::command, State::debug},
    {Phase::parked, Trigger::command, State::rma},
    {Phase::parked, Trigger::command, State::onboard},
    {State::fail, Trigger::command, State::zap},
    {State::fail, Trigger::command, State::seatrial},
    {State::fail, Trigger::command, State::test},
});

constexpr bool has_row(State from, Trigger trigger) {
  return std::ranges::any_of(transition_table, [&](const Transition& row) {
    return row.trigger == trigger && row.from.contains(from) && row.guard != if_suspect;
  });
}

// Whether the table says what follows everything that can happen in the state.
constexpr bool is_complete(State state) {
  if (!has_row(state, Trigger::command)) return false;
  if (state == State::unknown) return has_row(state, Trigger::registered);
  if (state == State::reboot_failed) return has_row(state, Trigger::given_up);
  if (is_parked(state)) return true;
  if (!has_row(state, Trigger::hardware_failed)) return false;
  if (is_at_rest(state))
    return has_row(state, Trigger::needs_reboot) && has_row(state, Trigger::needs_power_cycle);
  return has_row(state, Trigger::steps_done) && has_row(state, Trigger::step_failed);
}

constexpr bool is_reachable(State state) {
  return state == State::unknown ||
         std::ranges::count(transition_table, state, &Transition::to) > 0;
}

static_assert(std::ranges::all_of(all_states, is_complete), "a state lacks a transition out of it");
static_assert(std::ranges::all_of(all_states, is_reachable), "no transition leads to some state");

}  // namespace

std::span<const Transition> transitions() { return transition_table; }

const Transition* find_transition(State from, Trigger trigger, bool is_suspect) {
  for (const Transition& row : transition_table)
    if (row.trigger == trigger && row.from.contains(from) &&
        (is_suspect || row.guard != if_suspect))
      return &row;
  return nullptr;
}

bool allows(State from, Trigger trigger, State to) {
  return std::ranges::any_of(transition_table, [&](const Transition& row) {
    return row.trigger == trigger && row.from.contains(from) && row.to == to;
  });
}

std::string refusal_of_move(State from, State to) {
  const auto is_allowed_from = [&](State state) { return allows(state, Trigger::command, to); };
  if (is_allowed_from(from)) return {};
  if (std::ranges::none_of(all_states, is_allowed_from))
    return fmt::format("no command moves a Machine to '{}'", name(to));
  return is_parked(from) ? fmt::format("from {}, it must start again at onboard", name(from))
                         : fmt::format("it is in {}; move it to triage first", name(from));
}

}  // namespace nimbus::api
