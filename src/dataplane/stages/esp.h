// ESP around VXLAN (RFC 4303, RFC 4106), in transport mode and carried in UDP (RFC 3948):
//
//   Ethernet | IPv4 | UDP 4500 | ESP, IV | UDP 4789 | VXLAN | frame | padding, trailer | tag
//                                         └──────────────── encrypted ───────────────┘
//
// A lane has its own key, source port, uplink and worker, so nothing reorders its packets.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

Verdict choose_key(Packet& packet, const Context& context);
void seal(std::span<Packet> packets, const Context& context);
void unseal(std::span<Packet> packets, const Context& context);

// For a packet that is in its tunnel.
struct ChooseKey {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    return packet.is_to_be_sealed() ? choose_key(packet, context) : pass;
  }
};

// Those that have been given a key.
struct Encrypt {
  const Context& context;

  void operator()(std::span<Packet> packets) const {
    if (!context.tables.keys->outbound.empty()) seal(packets, context);
  }
};

inline bool is_esp(const Packet& packet, const Tables& tables) {
  if (!packet.verdict.passed() || packet.size < sizeof(TunnelHeaders) - sizeof(VxlanHeader))
    return false;
  const auto& udp = packet.at<UdpHeader>(offsetof(TunnelHeaders, udp));
  const Ip4Header& ip = packet.ip4();
  return udp.destination_port == udp_port::esp && packet.is_v4() && ip.protocol == Protocol::udp &&
         ip.length() == sizeof ip && !ip.is_fragment() && ip.destination == tables.vtep;
}

// Of each that is ESP, leaves the VXLAN packet that was inside.
struct Decrypt {
  const Context& context;

  void operator()(std::span<Packet> packets) const {
    if (std::ranges::any_of(packets,
                            [&](const Packet& one) { return is_esp(one, context.tables); }))
      unseal(packets, context);
  }
};

// A key of one VPC admits nothing to another.
struct CheckEncryption {
  Verdict operator()(const Packet& packet) const {
    if (packet.sealed_for != Vni{})
      return packet.sealed_for == packet.vni ? pass : Drop::not_authentic;
    return packet.encryption() == config::EncryptionMode::required ? Drop::unencrypted : pass;
  }
};

}  // namespace nimbus::dataplane
