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
  enum class Kind : uint8_t { unreachable, martian, gateway, host, segment, tunnel };

  Kind kind{};
  PortId port{};                // For gateway, host and segment.
  std::vector<Tunnel> tunnels;  // Of equal cost.

  bool operator==(const NextHop&) const = default;
};

struct RefusedRoute {
  Prefix prefix;
  Ip vtep;
  std::string_view reason;
};

struct VpcTable {
  VpcTable(config::Vpc vpc, const config::Platform& platform, Ip4 own_vtep,
           const std::vector<evpn::Route>& learnt);

  config::Vpc config;
  PrefixTable<NextHop> routes;
  PrefixTable<std::vector<Ip4>> owners;

  // For reports only.
  std::map<Prefix, NextHop> listing;
  std::vector<RefusedRoute> refused;
};

}  // namespace nimbus::dataplane
