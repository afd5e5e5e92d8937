// Finds the definition of a step, and applies it to the step that a Machine is at.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

const StepDefinition& definition_of(api::Action action);

// Who does a step's work: the planner itself, or a job that calls a BMC or an API server.
enum class Executor : uint8_t { planner, bmc, cluster };
Executor executor_of(api::Action action);

// Starts the clock of the first step, if there is one, and prepares it.
void begin_step(MachineContext& context);

// These three are about the first step.
Outcome judge_step(MachineContext& context);
Duration deadline_of(const MachineContext& context);
bool is_overdue(const MachineContext& context);

}  // namespace nimbus::controller
