// Checks that a frame holds a sound IP packet (RFC 1812 §5.2.2, RFC 8200 §3), and trims its
// padding.
#pragma once

#include "dataplane/stages/packet.h"
#include "net/checksum.h"

namespace nimbus::dataplane {

struct Parse {
  Verdict operator()(Packet& packet) const {
    // No IP or ARP packet is shorter.
    if (packet.size < sizeof(EthernetHeader) + sizeof(Ip4Header)) return Drop::malformed;
    const Be16 type = packet.ethernet().type;
    if (type == ether_type::ipv4) return v4(packet);
    if (type == ether_type::ipv6) return v6(packet);
    if (type == ether_type::vlan || type == ether_type::service_vlan) return Drop::vlan_tagged;
    return Drop::unknown_ether_type;
  }

 private:
  static Verdict v4(Packet& packet) {
    const Ip4Header& ip = packet.ip4();
    const size_t total = ip.total_length.value();
    if (ip.version() != 4 || ip.length() < sizeof ip || total < ip.length() ||
        total > packet.ip_size())
      return Drop::malformed;
    if (!is_intact(ip)) return Drop::bad_checksum;
    packet.family = Family::v4;
    packet.size = sizeof(EthernetHeader) + total;
    return pass;
  }

  static bool is_intact(const Ip4Header& ip) {
    // A size that the compiler knows unrolls into a few additions.
    if (ip.length() == sizeof ip) [[likely]]
      return Checksum().add(bytes_of(ip)).verifies();
    return Checksum().add(with_options(ip)).verifies();
  }

  static Verdict v6(Packet& packet) {
    if (packet.ip_size() < sizeof(Ip6Header)) return Drop::malformed;
    const Ip6Header& ip = packet.ip6();
    const size_t total = sizeof ip + ip.payload_length.value();
    if (ip.version() != 6 || total > packet.ip_size()) return Drop::malformed;
    packet.family = Family::v6;
    packet.size = sizeof(EthernetHeader) + total;
    return pass;
  }
};

}  // namespace nimbus::dataplane
