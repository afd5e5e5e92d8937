// Into and out of VXLAN (RFC 7348 §5), routed at both ends (RFC 9135 §5), with ECN carried across
// (RFC 6040). A host's DSCP stays inside, so that it cannot choose a queue in the fabric.
#pragma once

#include "dataplane/stages/balance.h"
#include "dataplane/stages/path_hash.h"
#include "dataplane/stages/route.h"

namespace nimbus::dataplane {

inline constexpr uint8_t ecn_mask = 0x03;
inline constexpr uint8_t congestion_experienced = 0x03;

inline uint8_t ecn_of(const Packet& packet) {
  return (packet.is_v4() ? packet.ip4().traffic_class : packet.ip6().traffic_class()) & ecn_mask;
}

// Of the VTEPs that the route names, one that the underlay reaches.
struct ChooseTunnel {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    if (packet.hop->kind != NextHop::Kind::tunnel) return pass;
    packet.hash = path_hash(packet);
    const auto& tunnels = packet.hop->tunnels;
    if (packet.tunnel != nullptr || tunnels.front().role != Tunnel::Role::plain) [[unlikely]]
      return to_shared_address(packet);
    size_t choice = tunnels.size() == 1 ? 0 : choose(packet.hash >> 16, tunnels.size());
    for (size_t tries = tunnels.size(); tries > 0; --tries) {
      packet.tunnel = &tunnels[choice];
      packet.paths = tables.underlay->find(packet.tunnel->vtep);
      if (packet.paths != nullptr) return pass;
      choice = (choice + 1) % tunnels.size();
    }
    return Drop::vtep_unreachable;
  }

 private:
  // For a packet that is being passed on, the choice has been made.
  Verdict to_shared_address(Packet& packet) const {
    if (packet.tunnel == nullptr) packet.tunnel = choose_host(packet, tables);
    if (packet.tunnel == nullptr) return Drop::vtep_unreachable;
    packet.paths = tables.underlay->find(packet.tunnel->vtep);
    return pass;
  }
};

struct Encapsulate {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    if (packet.tunnel == nullptr) return pass;
    wrap(packet, *packet.tunnel, (*packet.paths)[choose(packet.hash >> 32, packet.paths->size())]);
    return pass;
  }

 private:
  void wrap(Packet& packet, const Tunnel& tunnel, const UnderlayPath& path) const {
    constexpr uint16_t dynamic_ports = 0xc000;
    if (packet.relay_reason == RelayReason::none) count_hop(packet);
    packet.ethernet().destination = tunnel.router_mac;
    packet.ethernet().source = tables.router_mac;

    const size_t udp_length = sizeof(UdpHeader) + sizeof(VxlanHeader) + packet.size;
    const uint8_t ecn = ecn_of(packet);
    packet.data -= sizeof(TunnelHeaders);
    packet.size += sizeof(TunnelHeaders);
    packet.out_port = path.uplink;

    const Be16 length = be16(sizeof(Ip4Header) + udp_length);
    auto& outer = packet.at<TunnelHeaders>(0) = packet.vpc->outer;
    outer.ethernet.destination = path.next_hop;
    outer.ethernet.source = path.source;
    outer.ip.traffic_class = ecn;
    outer.ip.total_length = length;
    outer.ip.destination = tunnel.vtep;
    outer.ip.checksum = Checksum()
                            .remove_field(packet.vpc->outer.ip.checksum)
                            .add_field(be16(ecn))
                            .add_field(length)
                            .add_field(tunnel.vtep)
                            .value();
    outer.udp.source_port = be16(dynamic_ports | packet.hash);
    outer.udp.length = be16(udp_length);
    outer.vxlan.relay_reason = static_cast<uint8_t>(packet.relay_reason);
  }
};

struct Decapsulate {
  const Tables& tables;
  mutable const VpcTable* last = nullptr;  // Most of a burst is for one VPC.

  Verdict operator()(Packet& packet) const {
    const Ip4Header& ip = packet.ip4();
    if (!packet.is_v4() || ip.destination != tables.vtep || ip.protocol != Protocol::udp)
      return Drop::not_for_vtep;
    if (ip.is_fragment()) return Drop::tunnel_fragment;  // RFC 7348 §4.3
    const size_t udp_at = sizeof(EthernetHeader) + ip.length();
    if (packet.size < udp_at + sizeof(UdpHeader)) return Drop::malformed;
    const auto& udp = packet.at<UdpHeader>(udp_at);
    if (udp.destination_port != udp_port::vxlan) return Drop::not_for_vtep;
    const size_t inner_at = udp_at + sizeof udp + sizeof(VxlanHeader);
    if (packet.size < inner_at || udp.length.value() != packet.size - udp_at)
      return Drop::malformed;
    const auto& vxlan = packet.at<VxlanHeader>(udp_at + sizeof udp);
    if ((vxlan.flags & VxlanHeader::has_vni) == 0) return Drop::malformed;

    packet.direction = Direction::ingress;
    packet.vni = vxlan.vni();
    packet.came_on = RelayReason{vxlan.relay_reason};
    if (last == nullptr || last->config.vni != packet.vni) last = tables.vpc(packet.vni);
    packet.vpc = last;
    if (packet.vpc == nullptr) return Drop::unknown_vni;
    packet.outer_source = ip.source;
    packet.outer_ecn = ip.traffic_class & ecn_mask;
    packet.data += inner_at;
    packet.size -= inner_at;
    return pass;
  }
};

// The sending VTEP must be the member that owns the inner source address, in this VPC or in the
// peer that has that, or else another holder of the NAT address or shared address that it is for.
struct CheckMember {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    if (packet.came_on == RelayReason::none || !is_handed_on(packet)) {
      const VpcTable* from = packet.peering ? tables.vpc(packet.peering->vni) : packet.vpc;
      const Claim* claim = packet.find_source(from->owners);
      if (claim == nullptr || !claim->allows(packet.outer_source)) return Drop::not_a_member;
      packet.came_on = RelayReason::none;
    }
    return packet.ethernet().destination == tables.router_mac ? pass : Drop::wrong_destination_mac;
  }

 private:
  [[gnu::noinline]] bool is_handed_on(const Packet& packet) const {
    const bool is_public = packet.vpc == tables.internet;
    const NextHop* hop =
        packet.find_destination(is_public ? tables.public_table->routes : packet.vpc->routes);
    if (hop == nullptr) return false;
    if (hop->kind == NextHop::Kind::nat)
      return tables.public_table->nat.at(packet.ip4().destination)
          .holders.contains(packet.outer_source);
    if (hop->kind == NextHop::Kind::exposed)
      hop = tables.attachment(hop->port).shared_hop(packet.destination());
    return hop != nullptr && hop->shared && packet.outer_source != tables.vtep &&
           std::ranges::binary_search(hop->tunnels, packet.outer_source, {}, &Tunnel::vtep);
  }
};

struct CarryCongestionMark {
  Verdict operator()(const Packet& packet) const {
    if (packet.outer_ecn != congestion_experienced) [[likely]]
      return pass;
    if (ecn_of(packet) == 0) return Drop::congested;  // RFC 6040 §4.2
    if (packet.is_v4()) {
      packet.ip4().traffic_class |= congestion_experienced;
      set_checksum(packet.ip4());
    } else {
      Be32& word = packet.ip6().version_class_and_flow;
      word = Be32(word.value() | uint32_t{congestion_experienced} << 20);
    }
    return pass;
  }
};

}  // namespace nimbus::dataplane
