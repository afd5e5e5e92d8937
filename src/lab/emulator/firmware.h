// What UEFI's HTTP boot would do in a host: ask each port by DHCP, and run the loader that it
// names.
#pragma once

#include "lab/emulator/loaders.h"

namespace nimbus::lab {

// It keeps trying, and leaves the ports with no address.
Loaded load_from_network(const std::string& keys);

}  // namespace nimbus::lab
