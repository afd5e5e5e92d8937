// The lab has no route in or out. So that kubectl works from the user's shell, a port on the
// machine's loopback address is relayed to each API server.
#pragma once

#include "base/fd.h"
#include "net/socket.h"

namespace nimbus::lab {

struct Listener {
  Fd socket;
  uint16_t port = 0;
};

// A port of 0 is any free one.
Listener listen_on(Ip4 address, uint16_t port);
Fd connect_tcp(Ip4 address, uint16_t port);
IpAndPort own_end_of(const Fd& socket);

// Copies both ways until either ends.
void splice(const Fd& one, const Fd& other);

// Connects each caller to `port` on the loopback address of the network that this process is in.
[[noreturn]] void relay(const Listener& listener, uint16_t port);

}  // namespace nimbus::lab
