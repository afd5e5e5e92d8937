// What a Machine's status remembers of its pool, drives and DPUs from one pass to the next.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

// Before a change of state: notes which pool loses the Machine, or which tenant returns it.
void track_move(MachineContext& context, api::State to);

// Notes which Machine has taken its place in the pool that lost it.
void track_replacement(MachineContext& context);

// Keeps the record of the drives that erasing must find.
void track_drives(MachineContext& context);

// Forgets that its host was clean, as soon as a tenant has it.
void track_use(MachineContext& context);

// Notes since when each DPU has forwarded without a break.
void track_dpus(MachineContext& context);

// Notes the present run of the step's DPU, if it is about one, so that AwaitDpu waits for another.
void note_stale_run(MachineContext& context);
// The same, for all its DPUs.
void note_stale_runs(MachineContext& context);

// Why some DPU has not forwarded for that long; empty if all have.
std::string unproven_dpu(const MachineContext& context, Duration proof);

}  // namespace nimbus::controller
