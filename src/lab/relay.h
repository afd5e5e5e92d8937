// The lab has no route in or out. So that kubectl works from the user's shell, one port on the
// machine's loopback address is relayed to the API server.
#pragma once

#include <cstdint>

#include "base/fd.h"

namespace nimbus::lab {

struct Listener {
  Fd socket;
  uint16_t port = 0;
};

// On any free port.
Listener listen_on_loopback();

// Connects each caller to `port` on the loopback address of the network that this process is in.
[[noreturn]] void relay(const Listener& listener, uint16_t port);

}  // namespace nimbus::lab
