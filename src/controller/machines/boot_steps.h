// The steps that fetch and serve an image, and wait for the host to boot it and join its cluster.
#pragma once

#include "controller/machines/step_definition.h"

namespace nimbus::controller {

extern const StepDefinition fetch_image_step;
extern const StepDefinition offer_boot_step;
extern const StepDefinition await_boot_files_step;
extern const StepDefinition join_step;
extern const StepDefinition clear_requests_step;
extern const StepDefinition withdraw_token_step;

}  // namespace nimbus::controller
