// Into and out of VXLAN (RFC 7348 §5), routed at both ends (RFC 9135 §5), with ECN carried across
// (RFC 6040). A host's DSCP stays inside, so that it cannot choose a queue in the fabric.
#pragma once

#include "dataplane/stages/path_hash.h"
#include "dataplane/stages/route.h"

namespace nimbus::dataplane {

inline constexpr uint8_t ecn_mask = 0x03;
inline constexpr uint8_t congestion_experienced = 0x03;

inline uint8_t ecn_of(const Packet& packet) {
  return (packet.is_v4() ? packet.ip4().traffic_class : packet.ip6().traffic_class()) & ecn_mask;
}

struct Encapsulate {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    if (packet.hop->kind != NextHop::Kind::tunnel) return pass;
    const uint64_t hash = path_hash(packet);
    const auto& tunnels = packet.hop->tunnels;
    size_t choice = choose(hash >> 16, tunnels.size());
    for (size_t tries = tunnels.size(); tries > 0; --tries) {
      const Tunnel& tunnel = tunnels[choice];
      if (const auto* paths = tables.underlay->find(tunnel.vtep); paths && !paths->empty()) {
        wrap(packet, tunnel, (*paths)[choose(hash >> 32, paths->size())], hash);
        return pass;
      }
      choice = (choice + 1) % tunnels.size();
    }
    return Drop::vtep_unreachable;
  }

 private:
  void wrap(Packet& packet, const Tunnel& tunnel, const UnderlayPath& path, uint64_t hash) const {
    constexpr uint16_t dynamic_ports = 0xc000;
    if (packet.errand == Errand::none) count_hop(packet);
    packet.ethernet().destination = tunnel.router_mac;
    packet.ethernet().source = tables.router_mac;

    const size_t udp_length = sizeof(UdpHeader) + sizeof(VxlanHeader) + packet.size;
    const uint8_t ecn = ecn_of(packet);
    packet.data -= sizeof(TunnelHeaders);
    packet.size += sizeof(TunnelHeaders);
    packet.out_port = path.uplink;

    auto& outer = packet.at<TunnelHeaders>(0);
    outer.ethernet = {path.next_hop, path.source, ether_type::ipv4};
    outer.ip = {.traffic_class = ecn,
                .total_length = be16(sizeof(Ip4Header) + udp_length),
                .fragment = Be16(Ip4Header::dont_fragment),
                .protocol = Protocol::udp,
                .source = tables.vtep,
                .destination = tunnel.vtep};
    outer.ip.checksum = Checksum().add(bytes_of(outer.ip)).value();
    outer.udp = {be16(dynamic_ports | hash), udp_port::vxlan, be16(udp_length)};
    outer.vxlan = VxlanHeader::of(packet.vpc->config.vni);
    outer.vxlan.errand = static_cast<uint8_t>(packet.errand);
  }
};

struct Decapsulate {
  const Tables& tables;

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

    packet.leg = Direction::ingress;
    packet.vni = vxlan.vni();
    packet.came_on = std::min(Errand{vxlan.errand}, Errand::to_owner);
    packet.vpc = tables.vpc(packet.vni);
    if (packet.vpc == nullptr) return Drop::unknown_vni;
    packet.outer_source = ip.source;
    packet.outer_congestion = (ip.traffic_class & ecn_mask) == congestion_experienced;
    packet.data += inner_at;
    packet.size -= inner_at;
    return pass;
  }
};

// The sending VTEP must be the member that owns the inner source address, or else another holder
// of the NAT address that the packet is for.
struct CheckMember {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    const auto* vteps = packet.find_source(packet.vpc->owners);
    if (vteps != nullptr && std::ranges::find(*vteps, packet.outer_source) != vteps->end())
      packet.came_on = Errand::none;
    else if (!is_handed_on(packet))
      return Drop::not_a_member;
    return packet.ethernet().destination == tables.router_mac ? pass : Drop::wrong_destination_mac;
  }

 private:
  bool is_handed_on(const Packet& packet) const {
    if (packet.vpc != tables.internet || !packet.is_v4() || packet.came_on == Errand::none)
      return false;
    const auto& nat = tables.public_table->nat;
    const auto shared = nat.find(packet.ip4().destination);
    return shared != nat.end() && shared->second.holders.contains(packet.outer_source);
  }
};

struct CarryCongestionMark {
  Verdict operator()(const Packet& packet) const {
    if (!packet.outer_congestion) [[likely]]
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
