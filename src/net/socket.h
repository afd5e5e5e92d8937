// Socket addresses, as text and in the form that the system calls take.
#pragma once

#include <netinet/in.h>

#include "base/text.h"
#include "net/address.h"

namespace nimbus {

// "192.0.2.1:80" or "[2001:db8::1]:80".
struct IpAndPort {
  Ip address;
  uint16_t port = 0;

  static Result<IpAndPort> parse(std::string_view text) {
    const size_t colon = text.rfind(':');
    std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    const auto address = Ip::parse(bracketed ? host.substr(1, host.size() - 2) : host);
    const auto port = parse_number<uint16_t>(text.substr(colon + 1));
    if (!address || address->is_v4() == bracketed || port.value_or(0) == 0)
      return error("'{}' is not an address and port such as 127.0.0.1:9000 or [::1]:9000", text);
    return IpAndPort{*address, *port};
  }

  std::string text() const {
    return address.is_v4() ? fmt::format("{}:{}", address, port)
                           : fmt::format("[{}]:{}", address, port);
  }

  auto operator<=>(const IpAndPort&) const = default;
};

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
