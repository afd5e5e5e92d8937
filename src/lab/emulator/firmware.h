// What iPXE would do in a host: ask each port by DHCP, fetch the script, and fetch what that names.
#pragma once

#include <string>

namespace nimbus::lab {

struct Loaded {
  std::string command_line;
  std::string image;
};

// It keeps trying, and leaves the ports with no address.
Loaded load_from_network();

}  // namespace nimbus::lab
