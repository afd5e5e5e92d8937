// What each step means for a Machine's status. Some are errands, which act on a BMC or a cluster
// and report back. The rest only wait for something to be observed.
#pragma once

#include "controller/machine/situation.h"

namespace nimbus::controller {

enum class Worker : uint8_t { planner, bmc, cluster };
Worker worker_of(api::Action action);

// Of the first step.
Duration deadline_of(const Situation& situation);
bool is_overdue(const Situation& situation);

// Notes what must be stored before the first step is acted on.
void begin_step(Situation& situation);

// How the first step stands. One that is done has had its effect on the status, and may have put
// further steps after itself.
Outcome judge_step(Situation& situation);

// Keeps the record of the drives that erasing must find.
void track_drives(Situation& situation);

// Notes since when each DPU has forwarded without a break.
void track_dpus(Situation& situation);

// Why some DPU has not done so for that long; empty if all have.
std::string unproven_dpu(const Situation& situation, Duration proof);

}  // namespace nimbus::controller
