// A host's boot override and its order of NICs, where its vendor keeps them. The order has one
// effect: whether the DPU or the on-board NIC is tried.
#pragma once

#include "lab/emulator/resources.h"

namespace nimbus::lab {

// Its system must be among `resources`.
void show_boot_settings(const Hardware& host, Resources& resources);

// Returns false if there are none at `path`. Fails with a bad field for what the vendor refuses.
bool change_boot_settings(Hardware& host, const std::string& path, const Field& body);

}  // namespace nimbus::lab
