// What each step means for a Machine's status. Some are jobs, which act on a BMC or a cluster
// and report back. The rest only wait for something to be observed.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

enum class Executor : uint8_t { planner, bmc, cluster };
Executor executor_of(api::Action action);

// Of the first step.
Duration deadline_of(const MachineContext& context);
bool is_overdue(const MachineContext& context);

// Notes what must be stored before the first step is acted on.
void begin_step(MachineContext& context);

// How the first step stands. One that is done has had its effect on the status, and may have put
// further steps after itself.
Outcome judge_step(MachineContext& context);

// Keeps the record of the drives that erasing must find.
void track_drives(MachineContext& context);

// Notes since when each DPU has forwarded without a break.
void track_dpus(MachineContext& context);

// Why some DPU has not done so for that long; empty if all have.
std::string unproven_dpu(const MachineContext& context, Duration proof);

}  // namespace nimbus::controller
