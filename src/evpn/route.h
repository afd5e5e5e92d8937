// EVPN IP Prefix routes, Type 5, in the interface-less model (RFC 9136 §3.1 and §4.4.1).
#pragma once

#include <optional>
#include <vector>

#include "net/address.h"

namespace nimbus::evpn {

// RFC 4364 §4.2.
enum class Distinguisher : uint64_t {};

inline Distinguisher distinguisher(Ip4 vtep, uint16_t assigned) {
  return Distinguisher{uint64_t{1} << 48 | uint64_t{vtep.number()} << 16 | assigned};
}

// A whole extended community of the route target subtype (RFC 4360 §4).
enum class RouteTarget : uint64_t {};

// The form with a two-byte AS is the only one with room for all 24 bits of a VNI.
inline RouteTarget route_target(uint16_t asn, Vni vni) {
  return RouteTarget{uint64_t{0x0002} << 48 | uint64_t{asn} << 32 | number(vni)};
}

// A shared address's route has one of these too. They are past the last VNI, so no router imports
// by them. Either says that its VTEP passes packets on to the address's other hosts.
inline constexpr Vni active_mark{largest_vni + 1};
inline constexpr Vni draining_mark{largest_vni + 2};

inline bool is_mark(RouteTarget target, Vni mark) {
  return static_cast<uint32_t>(target) == number(mark);
}

struct RouteKey {
  Distinguisher distinguisher{};
  uint32_t ethernet_tag = 0;
  Prefix prefix;

  auto operator<=>(const RouteKey&) const = default;
};

struct Path {
  Ip vtep;
  Vni vni{};
  std::optional<Mac> router_mac;
  std::vector<RouteTarget> targets;
  bool has_overlay_index = false;  // An ESI or gateway address, to be resolved by another route.

  bool operator==(const Path&) const = default;
};

struct Route {
  RouteKey key;
  Path path;

  bool operator==(const Route&) const = default;
};

}  // namespace nimbus::evpn
