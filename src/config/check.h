// The edge of the data plane: a Network that comes from here is trusted by all code within.
#pragma once

#include "config/network.h"
#include "config/platform.h"

namespace nimbus::config {

// Reads a Network and checks that its parts fit each other and the platform.
Network read_checked_network(const Field& field, const Platform& platform);

}  // namespace nimbus::config
