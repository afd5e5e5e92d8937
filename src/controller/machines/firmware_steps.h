// The steps that install firmware, and a DPU's bundle.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

extern const StepDefinition update_firmware_step;
extern const StepDefinition download_step;
extern const StepDefinition flash_step;
extern const StepDefinition restart_bmc_step;
extern const StepDefinition install_step;
extern const StepDefinition end_enrolment_step;
extern const StepDefinition check_versions_step;

}  // namespace nimbus::controller
