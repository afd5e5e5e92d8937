// What the lab's admin declares, for kubectl.
#pragma once

#include "lab/blueprint.h"

namespace nimbus::lab {

// The Zone, its image and firmware, the tenants and their Clusters, and the Machines.
std::string inventory(int machines, const Supplies& supplies);

// In each cluster that has Nodes.
extern const char* const cluster_rights;

}  // namespace nimbus::lab
