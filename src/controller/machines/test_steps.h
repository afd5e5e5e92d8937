// The steps that watch and test a running Machine before it is trusted.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

extern const StepDefinition watch_step;
extern const StepDefinition run_tests_step;
extern const StepDefinition verify_step;

}  // namespace nimbus::controller
