// The steps that empty a Node of Pods and take it out of its cluster.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

extern const StepDefinition confirm_idle_step;
extern const StepDefinition depart_step;
extern const StepDefinition drain_step;
extern const StepDefinition delete_pods_step;
extern const StepDefinition leave_step;

}  // namespace nimbus::controller
