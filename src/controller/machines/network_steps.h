// The steps that wait for a Machine's DPUs to join VPCs, leave them, or take new settings.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

extern const StepDefinition attach_step;
extern const StepDefinition detach_step;
extern const StepDefinition await_network_step;

}  // namespace nimbus::controller
