// The data plane's config file.
#pragma once

#include "config/network.h"
#include "config/platform.h"

namespace nimbus::config {

struct File {
  Platform platform;
  std::optional<Network> network;  // Absent where an operator sends it over the control socket.
};

// Fails with "<name>:<line>: <field>: <cause>".
File parse_file(const std::string& name, const std::string& text);

}  // namespace nimbus::config
