// One VPC's forwarding state, as workers read it. route_book.h compiles it.
#pragma once

#include <memory>

#include "config/network.h"
#include "config/platform.h"
#include "net/headers.h"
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
  auto operator<=>(const NextHop&) const = default;
};

inline std::string_view name(NextHop::Kind kind) {
  constexpr std::array names{"unreachable", "martian", "gateway",  "host",    "segment",
                             "oneToOne",    "tunnel",  "internet", "exposed", "nat"};
  return names.at(static_cast<size_t>(kind));
}

class RouteBook;

struct VpcTable {
  // A tenant's VPC without and with a way to the Internet; the Internet's VNI on a DPU and an edge.
  enum class Role : uint8_t { isolated, connected, internet, edge };

  config::Vpc config;
  Role role;
  TunnelHeaders outer;  // With zeros for all that differs from one packet to the next.
  PrefixTable<NextHop> routes;
  PrefixTable<std::vector<Ip4>> owners;

  // For reports and traces only. The control thread changes it, but not while it waits for those.
  std::shared_ptr<const RouteBook> book;
};

}  // namespace nimbus::dataplane
