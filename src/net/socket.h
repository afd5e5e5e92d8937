// IPv4 socket addresses, in the form that the system calls take.
#pragma once

#include <netinet/in.h>

#include "net/address.h"

namespace nimbus {

class SocketAddress {
 public:
  SocketAddress(Ip4 address, uint16_t port)
      : address_{.sin_family = AF_INET,
                 .sin_port = htons(port),
                 .sin_addr = std::bit_cast<in_addr>(address)} {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr socklen_t size = sizeof(sockaddr_in);

 private:
  sockaddr_in address_;
};

inline constexpr Ip4 loopback{{127, 0, 0, 1}};

}  // namespace nimbus
