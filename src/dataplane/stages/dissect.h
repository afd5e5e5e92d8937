// Reads past IP's options and extension headers, to what places a packet in a flow.
#pragma once

#include "dataplane/stages/packet.h"

namespace nimbus::dataplane {

// `ip` has been parsed, and is whole.
Transport dissect(ByteView ip, Family family);

// The packet that an ICMP error quotes, which may end 8 bytes into its transport header.
Transport dissect_quote(ByteView quote, Family family);

struct Dissect {
  Verdict operator()(Packet& packet) const {
    if (!packet.fragment_followed && !dissect_plain(packet))
      packet.transport = dissect(packet.ip_packet(), packet.family);
    return pass;
  }

 private:
  // Most packets are whole TCP or UDP, straight after the IP header.
  static bool dissect_plain(Packet& packet) {
    const bool is_v4 = packet.is_v4();
    const size_t offset = is_v4 ? sizeof(Ip4Header) : sizeof(Ip6Header);
    if (is_v4 ? packet.ip4().length() != offset || packet.ip4().is_fragment()
              : is_mapped(packet.ip6().source) || is_mapped(packet.ip6().destination))
      return false;
    const Protocol protocol = is_v4 ? packet.ip4().protocol : packet.ip6().next_header;
    const ByteView segment = packet.ip_packet().subspan(offset);
    if (protocol == Protocol::udp ? segment.size() < sizeof(UdpHeader)
                                  : protocol != Protocol::tcp || !holds_tcp_header(segment))
      return false;
    const auto& ports = packet.at<UdpHeader>(sizeof(EthernetHeader) + offset);
    packet.transport = {.protocol = protocol,
                        .shape = Transport::Shape::ports,
                        .source_port = ports.source_port,
                        .destination_port = ports.destination_port,
                        .offset = static_cast<uint16_t>(offset)};
    return true;
  }
};

// Only a firewall and NAT look past IP.
struct DissectInbound {
  Verdict operator()(Packet& packet) const {
    const bool is_needed = packet.guard != nullptr || packet.hop->kind == NextHop::Kind::nat;
    return is_needed ? Dissect{}(packet) : pass;
  }
};

}  // namespace nimbus::dataplane
