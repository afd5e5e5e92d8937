// One VPC's forwarding state, as workers read it. route_book.h compiles it.
#pragma once

#include <memory>

#include "config/network.h"
#include "config/platform.h"
#include "dataplane/tables/names.h"
#include "net/headers.h"
#include "net/prefix_table.h"

namespace nimbus::dataplane {

struct Tunnel {
  // Of a shared address's host. If any of them passes nothing on, all are `plain`.
  enum class Role : uint8_t {
    plain,
    active,
    draining,
    unconfirmed,  // A member that announces the address, and whose claim has yet to reach us.
  };

  Ip4 vtep;
  Mac router_mac;
  Role role{};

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
    peer,      // Likewise, in another VPC.
    exposed,   // From the Internet, to a host's own prefix.
    nat,
  };

  Kind kind{};
  PortId port{};
  std::optional<uint16_t>
      shared;                    // For a shared address of ours: its place in the interface's list.
  bool knows_all_hosts = false;  // For that: those that claim it are those that announce it.
  uint16_t peer = 0;             // Its place in the VPC's list.
  std::vector<Tunnel> tunnels;   // Of equal cost; or, if shared, all of its hosts with ourselves.

  bool leads_out() const { return kind == Kind::internet || kind == Kind::peer; }
  bool is_for_a_host() const { return kind >= Kind::host && kind <= Kind::one_to_one; }
  bool has_port() const {
    return is_for_a_host() || kind == Kind::gateway || kind == Kind::exposed;
  }
  auto operator<=>(const NextHop&) const = default;
};

inline std::string_view name(NextHop::Kind kind) {
  constexpr std::array names{"unreachable", "martian",  "gateway", "host",    "segment", "oneToOne",
                             "tunnel",      "internet", "peer",    "exposed", "nat"};
  return names.at(static_cast<size_t>(kind));
}

// Who may announce a prefix, and send from it.
struct Claim {
  std::vector<Ip4> vteps;    // Sorted.
  std::optional<Ip4> first;  // Of those. Most claims have no other, and this saves a cache miss.
  bool is_open = false;      // What is behind our own interfaces may too, by BGP.

  bool allows(Ip4 vtep) const { return first == vtep || std::ranges::binary_search(vteps, vtep); }
  auto operator<=>(const Claim&) const = default;
};

class RouteBook;

struct VpcTable {
  // A tenant's VPC without and with a way to the Internet; the Internet's VNI on a DPU and an edge.
  enum class Role : uint8_t { isolated, connected, internet, edge };

  config::Vpc config;
  Role role;
  TunnelHeaders outer;  // With zeros for all that differs from one packet to the next.
  PrefixTable<NextHop> routes;
  PrefixTable<Claim> owners;
  bool may_seal = false;  // Its own packets, or those for a peer.
  std::shared_ptr<const Names> names;

  // The peering that a route leads into, if any.
  const config::Peer* peering_of(const NextHop* hop) const {
    return hop != nullptr && hop->kind == NextHop::Kind::peer ? &config.peers[hop->peer] : nullptr;
  }

  // For reports and traces only. The control thread changes it, but not while it waits for those.
  std::shared_ptr<const RouteBook> book;
};

}  // namespace nimbus::dataplane
