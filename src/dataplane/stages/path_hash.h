// One number for all the packets of a flow, from which its path and its source port are chosen.
#pragma once

#include "dataplane/packet.h"

namespace nimbus::dataplane {

inline uint64_t path_hash(const Packet& packet) {
  uint64_t hash = number(packet.vpc->config.vni);
  const auto mix = [&hash](uint64_t word) {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const Uint128 product = Uint128{hash ^ word} * golden_ratio;
    hash = static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  };
  const auto ports = [&packet](Protocol protocol, size_t header_size) -> uint64_t {
    if (!has_ports(protocol) || packet.ip_size() < header_size + sizeof(Be32)) return 0;
    return packet.at<Be32>(sizeof(EthernetHeader) + header_size).value();
  };

  if (packet.is_v4()) {
    const Ip4Header& ip = packet.ip4();
    mix(uint64_t{ip.source.number()} << 32 | ip.destination.number());
    // Only a datagram's first fragment has ports, and all of them should take one path.
    mix((ip.is_fragment() ? 0 : ports(ip.protocol, ip.length())) << 8 |
        static_cast<uint8_t>(ip.protocol));
  } else {
    const Ip6Header& ip = packet.ip6();
    for (const uint64_t word :
         std::bit_cast<std::array<uint64_t, 4>>(std::array{ip.source, ip.destination}))
      mix(word);
    mix(ports(ip.next_header, sizeof ip) << 20 | ip.flow_label());  // RFC 6438
  }
  return hash;
}

// Maps 16 bits of a hash evenly onto [0, count), without a division.
inline size_t choose(uint64_t bits, size_t count) { return (bits & 0xffff) * count >> 16; }

}  // namespace nimbus::dataplane
