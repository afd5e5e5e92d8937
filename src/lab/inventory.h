// What the lab's admin declares, for kubectl.
#pragma once

#include "lab/blueprint.h"

namespace nimbus::lab {

// The Zone, its image and firmware, the tenants and their Clusters, and the Machines.
std::string inventory(const Supplies& supplies);

}  // namespace nimbus::lab
