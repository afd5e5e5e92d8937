// Finds a packet's next hop in its VPC, and does a router's duties on the way (RFC 1812 §5.2).
#pragma once

#include "dataplane/stages/packet.h"
#include "net/checksum.h"

namespace nimbus::dataplane {

struct Route {
  Verdict operator()(Packet& packet) const {
    const auto& routes = packet.vpc->routes;
    packet.hop = packet.is_v4() ? routes.find(packet.ip4().destination)
                                : routes.find(packet.ip6().destination);
    if (packet.hop == nullptr) return Drop::no_route;
    switch (packet.hop->kind) {
      case NextHop::Kind::unreachable:
        return Drop::no_route;
      case NextHop::Kind::martian:
        return Drop::martian_destination;
      case NextHop::Kind::gateway:
        return for_gateway;
      default:
        return pass;
    }
  }
};

// A DPU is no transit router: what comes out of a tunnel never goes into another.
struct RequireLocal {
  Verdict operator()(const Packet& packet) const {
    return packet.hop->kind == NextHop::Kind::tunnel ? Drop::not_local : pass;
  }
};

struct CheckLimits {
  Verdict operator()(const Packet& packet) const {
    if ((packet.is_v4() ? packet.ip4().ttl : packet.ip6().hop_limit) <= 1) return Drop::ttl_expired;
    if (packet.ip_size() <= packet.vpc->config.mtu) return pass;
    return packet.is_v4() && packet.ip4().may_fragment() ? for_gateway : Drop::too_big;
  }
};

inline void count_hop(const Packet& packet) {
  if (packet.is_v4())
    decrement_ttl(packet.ip4());
  else
    --packet.ip6().hop_limit;
}

inline void address_to_host(Packet& packet, Mac mac) {
  count_hop(packet);
  packet.ethernet().destination = mac;
  packet.ethernet().source = config::gateway_mac;
  packet.out_port = packet.hop->port;
}

// Finishes the packets for hosts on this DPU. Those for tunnels go by untouched.
struct Deliver {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    const NextHop& hop = *packet.hop;
    if (hop.kind == NextHop::Kind::host) {
      address_to_host(packet, tables.attachment(hop.port).interface->mac);
    } else if (hop.kind == NextHop::Kind::segment) {
      const auto known = tables.neighbours->find({hop.port, packet.destination()});
      if (known == tables.neighbours->end()) return for_gateway;
      address_to_host(packet, known->second);
    }
    return pass;
  }
};

}  // namespace nimbus::dataplane
