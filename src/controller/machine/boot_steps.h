// The steps that wait for an image to be fetched, served and booted; and what is kept of one that
// fails, so that a bad image is named and takes no running Node down.
#pragma once

#include "controller/machine/situation.h"

namespace nimbus::controller {

// Chooses the image, and has the DPU fetch it while the host still runs.
Outcome fetch_image(Situation& situation);
Outcome await_boot_files(Situation& situation);
Outcome join_cluster(Situation& situation);

// What its DPU says of the order that is now in force; nothing until it has said.
std::optional<api::BootReport> boot_report(const Situation& situation);

// Notes that the image which is being offered has failed on this Machine.
void blame_image(Situation& situation, const std::string& cause);

// Why the image last failed on the Machine; empty if it has not.
std::string boot_failure_of(const api::NodeImage& image, const api::MachineStatus& status);

api::NodeImage::Status image_status(const api::NodeImage& image, const World& world);

}  // namespace nimbus::controller
