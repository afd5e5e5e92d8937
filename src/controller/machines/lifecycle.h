// Moves a Machine through its states. api/transitions.cpp has the moves, and docs/machine-states.md
// draws them.
//
// A state is a list of steps, from programs.h, and ends when they are done.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

// Moves the context's status on, by the checks that it has.
void advance(MachineContext& context, const Orders& orders);

// Whether its next move depends on its Orders, so that it must not be advanced without them.
bool awaits_orders(const api::Machine& machine);

// The Namespace that spec.tenant names, as it was first seen.
api::Holder claim_on(const api::Machine& machine, const World& world);

// Without the pool that it has left, or the tenant that has been deleted; nothing if it has
// neither.
std::optional<api::Machine::Spec> tidied_spec(const api::Machine& machine, const World& world);

// Whether a tenant may still have something on it, so that its deletion must wait.
bool needs_release(const api::Machine& machine);

// What is wrong with its BMCs' addresses; empty if nothing is.
std::string bmc_address_error(const api::Machine& machine);

}  // namespace nimbus::controller
