// The lab has no route in or out. So that kubectl works from the user's shell, a port on the
// machine's loopback address is relayed to each API server.
#pragma once

#include "net/tcp.h"

namespace nimbus::lab {

// Connects each caller to `port` on the loopback address of the network that this process is in.
[[noreturn]] void relay(const Fd& listener, uint16_t port);

// An HTTP proxy that serves only CONNECT, and only to `allowed`.
[[noreturn]] void proxy(const Fd& listener, const Prefix& allowed);

}  // namespace nimbus::lab
