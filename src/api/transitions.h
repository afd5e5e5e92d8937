// The table of a Machine's transitions. The controller and `nimbus machine` both look their moves
// up here, and docs/machine-states.md is generated from it.
#pragma once

#include <span>

#include "api/states.h"

namespace nimbus::api {

// What moves a Machine to another state.
enum class Trigger : uint8_t {
  registered,
  steps_done,
  assigned,
  taken_back,
  needs_power_cycle,
  needs_reboot,
  requested,  // The Node's Disruption names the state.
  called_off,
  became_busy,
  step_failed,
  step_failed_in_doubt,
  hardware_failed,
  attestation_failed,
  unproven_fault,
  kept_by_pool,
  given_up,
  command,  // An admin names the state.
};

class StateSet {
 public:
  // Not explicit, so that the table can name a state or a whole phase.
  constexpr StateSet(State state) : bits_(1U << unsigned(state)) {}
  constexpr StateSet(Phase phase) {
    for (const State state : all_states)
      if (phase_of(state) == phase) bits_ |= StateSet(state).bits_;
  }
  constexpr StateSet(std::initializer_list<StateSet> parts) {
    for (const StateSet part : parts) bits_ |= part.bits_;
  }

  constexpr bool contains(StateSet other) const { return (bits_ & other.bits_) == other.bits_; }

 private:
  static_assert(all_states.size() <= 32);
  uint32_t bits_ = 0;
};

struct Transition {
  // A Machine is suspect while it has a fault that only its tenant has reported.
  enum class Guard : uint8_t { always, if_suspect };

  StateSet from;
  Trigger trigger;
  State to;
  Guard guard = Guard::always;
};

std::span<const Transition> transitions();

// The first row that applies. With none, the Machine stays in its state. Not for the triggers that
// name their own state.
const Transition* find_transition(State from, Trigger trigger, bool is_suspect);

// Whether the table has such a row.
bool allows(State from, Trigger trigger, State to);

// Why a command may not move a Machine so; empty if it may.
std::string refusal_of_move(State from, State to);

}  // namespace nimbus::api
