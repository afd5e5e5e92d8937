// The steps that wait for an image to be fetched, served and booted.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

// Chooses the image, and has the DPU fetch it while the host still runs.
Outcome fetch_image(MachineContext& context);
Outcome await_boot_files(MachineContext& context);
Outcome join_cluster(MachineContext& context);

}  // namespace nimbus::controller
