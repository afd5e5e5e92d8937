// Takes a packet from one VPC into a peer. It may cross only if each VPC's route to the other end
// leads into the other, so both have agreed to it, and it never goes on to a third. In the fabric
// it has the VNI of the VPC that it is for.
#pragma once

#include "dataplane/stages/route.h"

namespace nimbus::dataplane {

// Checks that a peer's route to our own end leads back into our VPC. A burst mostly has one peer
// and one host, so the last answer is kept.
class WayBack {
 public:
  // The peer's table, if it does. `look_up` finds `own_end` in a table.
  const VpcTable* find(const Packet& packet, Ip6Words own_end, const Tables& tables,
                       const auto& look_up) {
    if (packet.peering == peering_ && packet.family == family_ && own_end[0] == own_end_[0] &&
        own_end[1] == own_end_[1]) [[likely]]
      return peer_;
    peering_ = packet.peering;
    family_ = packet.family;
    own_end_ = own_end;
    const VpcTable* peer = tables.vpc(peering_->vni);
    const config::Peer* back = peer->peering_of(look_up(peer->routes));
    return peer_ = back != nullptr && back->vni == packet.vpc->config.vni ? peer : nullptr;
  }

 private:
  const config::Peer* peering_ = nullptr;
  Family family_{};
  Ip6Words own_end_{};
  const VpcTable* peer_ = nullptr;
};

// The packet stays in its own VPC for now, since that is where any ICMP error must come from.
struct RouteInPeer {
  const Tables& tables;
  Tracer* tracer;
  mutable WayBack way_back{};

  Verdict operator()(Packet& packet) const {
    if (packet.hop->kind != NextHop::Kind::peer) return pass;
    packet.peering = packet.vpc->peering_of(packet.hop);
    const VpcTable* peer =
        way_back.find(packet, packet.source_words(), tables,
                      [&](const auto& routes) { return packet.find_source(routes); });
    if (peer == nullptr) return Drop::not_exported;
    if (tracer != nullptr) tracer->crossing(packet);
    const Verdict verdict = route_in(*peer, packet, tracer);
    if (verdict.dropped()) return verdict;
    packet.mtu = static_cast<uint16_t>(std::min(packet.peering->mtu, peer->config.mtu));
    return verdict == for_gateway || packet.hop->leads_out() ? Drop::no_route : pass;
  }
};

struct EnterPeer {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    if (packet.peering == nullptr) return pass;
    packet.vni = packet.peering->vni;
    packet.vpc = tables.vpc(packet.vni);
    return pass;
  }
};

// For a packet that is in the VPC that it is for.
struct FindPeering {
  const Tables& tables;
  mutable WayBack way_back{};

  Verdict operator()(Packet& packet) const {
    const VpcTable& own = *packet.vpc;
    if (own.config.peers.empty()) return pass;
    // A peer's table is here only for sending to it.
    if (own.config.interfaces.empty()) return Drop::unknown_vni;
    packet.peering = own.peering_of(packet.find_source(own.routes));
    if (packet.peering == nullptr) return pass;
    const auto look_up = [&](const auto& routes) { return packet.find_destination(routes); };
    return way_back.find(packet, packet.destination_words(), tables, look_up) ? pass
                                                                              : Drop::not_exported;
  }
};

// A tenant's router reaches, and is reached from, only the part of the VPC that it is told of.
struct CheckExports {
  const Tables& tables;

  Verdict operator()(const Packet& packet) const {
    const bool is_egress = packet.direction == Direction::egress;
    if (!is_egress && !packet.hop->is_for_a_host()) return pass;
    const auto& bgp =
        tables.attachment(is_egress ? packet.in_port : packet.hop->port).interface->bgp;
    const Prefix inside = Prefix::host(is_egress ? packet.destination() : packet.source());
    return !bgp || bgp->exports.empty() || any_contains(bgp->exports, inside) ? pass
                                                                              : Drop::not_exported;
  }
};

}  // namespace nimbus::dataplane
