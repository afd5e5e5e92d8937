// One form for addresses of both families, with IPv4 mapped into IPv6 (RFC 4291 §2.5.5.2).
#pragma once

#include <array>
#include <bit>

#include "net/address.h"

namespace nimbus::dataplane {

// These work on whole words. A word that is read just after it was written in bytes stalls the CPU.
using Ip6Words = std::array<uint64_t, 2>;
inline constexpr uint32_t mapped_marker = 0xffff0000;

inline Ip6Words words_of(const Ip6& address) { return std::bit_cast<Ip6Words>(address); }
inline Ip6Words words_of(Ip4 address) {
  return {0, uint64_t{std::bit_cast<uint32_t>(address)} << 32 | mapped_marker};
}

inline Ip6 mapped(Ip4 address) { return std::bit_cast<Ip6>(words_of(address)); }
inline Ip4 low_bytes(const Ip6& address) { return std::bit_cast<std::array<Ip4, 4>>(address)[3]; }
inline bool is_mapped(const Ip6& address) {
  const Ip6Words words = words_of(address);
  return words[0] == 0 && static_cast<uint32_t>(words[1]) == mapped_marker;
}
inline Ip unmapped(const Ip6& address) {
  return is_mapped(address) ? Ip(low_bytes(address)) : address;
}

}  // namespace nimbus::dataplane
