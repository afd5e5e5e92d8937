// TCP sockets that block, for IPv4 and IPv6.
#pragma once

#include "base/fd.h"
#include "base/time.h"
#include "net/socket.h"

namespace nimbus {

// A port of 0 is any free one.
Fd listen_tcp(const IpAndPort& address);
Fd connect_tcp(const IpAndPort& address, Duration timeout = 10s);
// To "HOST:PORT", where the host is an address or a name. It tries each address of a name.
Fd connect_tcp_by_name(const std::string& target, Duration timeout);

IpAndPort local_address(const Fd& socket);

// Reads and writes fail after this long. Zero is no limit.
void set_timeout(const Fd& socket, Duration timeout);

}  // namespace nimbus
