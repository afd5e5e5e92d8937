// The steps that switch, configure, erase and identify the hardware.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

extern const StepDefinition inspect_step;
extern const StepDefinition certify_step;
extern const StepDefinition power_off_step;
extern const StepDefinition power_on_step;
extern const StepDefinition configure_step;
extern const StepDefinition apply_settings_step;
extern const StepDefinition await_settings_step;
extern const StepDefinition await_dpu_step;
extern const StepDefinition erase_step;
extern const StepDefinition wipe_dpu_step;

}  // namespace nimbus::controller
