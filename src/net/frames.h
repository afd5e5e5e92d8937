// Builds and takes apart whole packets, checksums included. For the slow path: these allocate.
#pragma once

#include <optional>

#include "net/headers.h"

namespace nimbus {

struct Addressing {
  Ip source;
  Ip destination;
  uint8_t ttl = 64;
};

Bytes ip_packet(const Addressing& addressing, Protocol protocol, ByteView payload);
Bytes udp_packet(const Addressing& addressing, Be16 source_port, Be16 destination_port,
                 ByteView payload);
// `rest` is the options, if the header's length has room for any, and the data.
Bytes tcp_packet(const Addressing& addressing, TcpHeader header, ByteView rest = {});
// ICMP or ICMPv6, by the addresses' family.
Bytes icmp_packet(const Addressing& addressing, IcmpHeader header, ByteView body);

Bytes ethernet_frame(const EthernetHeader& header, ByteView payload);
// Takes the EtherType from the packet's version.
Bytes ip_frame(Mac destination, Mac source, ByteView packet);

// Splits an IPv4 packet into pieces of at most `mtu` bytes (RFC 791 §3.2).
std::vector<Bytes> fragment(ByteView packet, size_t mtu);

// An IP packet, seen past its options and extension headers.
struct Datagram {
  Addressing addressing;
  Protocol protocol{};
  ByteView payload;
  bool is_fragment = false;
  bool is_later_fragment = false;

  static std::optional<Datagram> parse(ByteView packet);

  bool is_icmp() const {
    return protocol == (addressing.source.is_v4() ? Protocol::icmp : Protocol::icmp6);
  }

  // Whether it is a whole TCP, UDP or ICMP message with a good checksum.
  bool is_intact() const;
};

}  // namespace nimbus
