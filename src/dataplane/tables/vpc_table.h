// One VPC's forwarding state, compiled from its config and the routes that BGP has brought.
//
// BGP says what is reachable; membership says who may claim it. An address belongs to the VTEPs
// named by the longest claim that covers it. So a member with 0.0.0.0/0 can neither announce nor
// send from another member's block, or from the VPC's own unassigned space.
#pragma once

#include "config/network.h"
#include "config/platform.h"
#include "evpn/route.h"
#include "net/prefix_table.h"

namespace nimbus::dataplane {

struct Tunnel {
  Ip4 vtep;
  Mac router_mac;

  auto operator<=>(const Tunnel&) const = default;
};

struct NextHop {
  enum class Kind : uint8_t {
    unreachable,
    martian,
    gateway,
    host,
    segment,
    one_to_one,  // A host's public address.
    tunnel,
    internet,  // It is to be routed again, in the Internet's VNI.
    exposed,   // From the Internet, to a host's own prefix.
    nat,
  };

  Kind kind{};
  PortId port{};
  std::vector<Tunnel> tunnels;  // Of equal cost.

  bool is_for_a_host() const { return kind >= Kind::host && kind <= Kind::one_to_one; }
  bool has_port() const {
    return is_for_a_host() || kind == Kind::gateway || kind == Kind::exposed;
  }
  bool operator==(const NextHop&) const = default;
};

inline std::string_view name(NextHop::Kind kind) {
  constexpr std::array names{"unreachable", "martian", "gateway",  "host",    "segment",
                             "oneToOne",    "tunnel",  "internet", "exposed", "nat"};
  return names.at(static_cast<size_t>(kind));
}

struct RefusedRoute {
  Prefix prefix;
  Ip vtep;
  std::string_view reason;
};

struct VpcTable {
  // A tenant's VPC without and with a way to the Internet; the Internet's VNI on a DPU and an edge.
  enum class Role : uint8_t { isolated, connected, internet, edge };

  VpcTable(config::Vpc vpc, Role its_role, const config::Platform& platform, Ip4 own_vtep,
           const std::vector<evpn::Route>& learnt);

  config::Vpc config;
  Role role;
  PrefixTable<NextHop> routes;
  PrefixTable<std::vector<Ip4>> owners;

  // For reports only.
  std::map<Prefix, NextHop> listing;
  std::vector<RefusedRoute> refused;
};

}  // namespace nimbus::dataplane
