// One form for addresses of both families, with IPv4 mapped into IPv6 (RFC 4291 §2.5.5.2).
#pragma once

#include <array>
#include <bit>

#include "net/address.h"

namespace nimbus::dataplane {

inline Ip6 mapped(Ip4 address) {
  const auto& [a, b, c, d] = address.bytes;
  return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d}};
}

inline Ip4 low_bytes(const Ip6& address) { return std::bit_cast<std::array<Ip4, 4>>(address)[3]; }
inline bool is_mapped(const Ip6& address) { return address == mapped(low_bytes(address)); }
inline Ip unmapped(const Ip6& address) {
  return is_mapped(address) ? Ip(low_bytes(address)) : address;
}

}  // namespace nimbus::dataplane
