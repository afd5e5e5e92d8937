// Records which images have failed to boot on a Machine, so that a bad image is named in its status
// and takes no running Node down.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

// What its DPU says of the order that is now in force; nothing until it has said.
std::optional<api::BootReport> boot_report(const MachineContext& context);

// Notes that the image which is being offered has failed on this Machine.
void blame_image(MachineContext& context, const std::string& cause);

// Forgets that, once the image has booted.
void forgive_image(api::MachineStatus& status);
// Why the image last failed on the Machine; empty if it has not.
std::string boot_failure_of(const api::NodeImage& image, const api::MachineStatus& status);

api::NodeImage::Status image_status(const api::NodeImage& image, const World& world);

}  // namespace nimbus::controller
