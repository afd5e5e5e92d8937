// Takes a packet from one VPC into a peer. It may cross only if each VPC's route to the other end
// leads into the other, so both have agreed to it, and it never goes on to a third. In the fabric
// it has the VNI of the VPC that it is for.
#pragma once

#include "dataplane/stages/route.h"

namespace nimbus::dataplane {

inline bool leads_into(const VpcTable& from, const NextHop* hop, const VpcTable& into) {
  const config::Peer* peering = from.peering_of(hop);
  return peering != nullptr && peering->vni == into.config.vni;
}

// The packet stays in its own VPC for now, since that is where any ICMP error must come from.
struct RouteInPeer {
  const Tables& tables;
  Tracer* tracer;

  Verdict operator()(Packet& packet) const {
    if (packet.hop->kind != NextHop::Kind::peer) return pass;
    packet.peering = packet.vpc->peering_of(packet.hop);
    const VpcTable& peer = *tables.vpc(packet.peering->vni);
    if (!leads_into(peer, packet.find_source(peer.routes), *packet.vpc)) return Drop::not_exported;
    if (tracer != nullptr) tracer->crossing(packet);
    const Verdict verdict = route_in(peer, packet, tracer);
    if (verdict.dropped()) return verdict;
    packet.mtu = static_cast<uint16_t>(std::min(packet.peering->mtu, peer.config.mtu));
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

  Verdict operator()(Packet& packet) const {
    const VpcTable& own = *packet.vpc;
    if (own.config.peers.empty()) return pass;
    // A peer's table is here only for sending to it.
    if (own.config.interfaces.empty()) return Drop::unknown_vni;
    packet.peering = own.peering_of(packet.find_source(own.routes));
    if (packet.peering == nullptr) return pass;
    const VpcTable& peer = *tables.vpc(packet.peering->vni);
    return leads_into(peer, packet.find_destination(peer.routes), own) ? pass : Drop::not_exported;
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
