// One number for all the packets of a flow, from which its path and its source port are chosen.
#pragma once

#include "dataplane/stages/packet.h"

namespace nimbus::dataplane {

// Both, or zero. Only a datagram's first fragment has them, and all should take one path.
inline uint32_t ports_of(const Packet& packet) {
  const bool is_v4 = packet.is_v4();
  const size_t offset = is_v4 ? packet.ip4().length() : sizeof(Ip6Header);
  const bool has_them = is_v4 ? has_ports(packet.ip4().protocol) && !packet.ip4().is_fragment()
                              : has_ports(packet.ip6().next_header);
  return has_them && packet.ip_size() >= offset + sizeof(Be32)
             ? packet.at<Be32>(sizeof(EthernetHeader) + offset).value()
             : 0;
}

inline uint64_t path_hash(const Packet& packet) {
  uint64_t hash = number(packet.vpc->config.vni);
  const auto mix = [&hash](uint64_t word) {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const Uint128 product = Uint128{hash ^ word} * golden_ratio;
    hash = static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  };

  if (packet.is_v4()) {
    const Ip4Header& ip = packet.ip4();
    mix(uint64_t{ip.source.number()} << 32 | ip.destination.number());
    mix(uint64_t{ports_of(packet)} << 8 | static_cast<uint8_t>(ip.protocol));
  } else {
    const Ip6Header& ip = packet.ip6();
    for (const uint64_t word :
         std::bit_cast<std::array<uint64_t, 4>>(std::array{ip.source, ip.destination}))
      mix(word);
    mix(uint64_t{ports_of(packet)} << 20 | ip.flow_label());  // RFC 6438
  }
  return hash;
}

// Maps 16 bits of a hash evenly onto [0, count), without a division.
inline size_t choose(uint64_t bits, size_t count) { return (bits & 0xffff) * count >> 16; }

}  // namespace nimbus::dataplane
