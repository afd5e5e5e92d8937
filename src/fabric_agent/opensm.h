// The OpenSM on this machine: its options, and its process.
#pragma once

#include "infiniband/hazards.h"

namespace nimbus::fabric_agent {

// From the text of an opensm.conf. One that it lacks has OpenSM's default.
infiniband::Options read_options(std::string_view file);

// What is still to be set there.
std::vector<std::string> hazards_in(const infiniband::Options& options);

// Has it read its files again and sweep the subnet. One that has only just started would die of it.
void reload_opensm();

}  // namespace nimbus::fabric_agent
