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
Verdict seal(Packet& packet, const Context& context);
Verdict unseal(Packet& packet, const Context& context);

// For a packet that is in its tunnel.
struct ChooseKey {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    return packet.vpc->config.encryption.seals() ? choose_key(packet, context) : pass;
  }
};

struct Encrypt {
  const Context& context;

  void prepare(const Packet& packet) const {
    if (packet.outbound != nullptr) packet.outbound->prefetch(packet.lane, context.flows.worker());
  }

  Verdict operator()(Packet& packet) const {
    return packet.outbound != nullptr ? seal(packet, context) : pass;
  }
};

// Leaves the VXLAN packet that was inside.
struct Decrypt {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    if (packet.size < sizeof(TunnelHeaders) - sizeof(VxlanHeader) || !packet.is_v4()) return pass;
    const auto& udp = packet.at<UdpHeader>(offsetof(TunnelHeaders, udp));
    const Ip4Header& ip = packet.ip4();
    const bool is_esp = udp.destination_port == udp_port::esp && ip.protocol == Protocol::udp &&
                        ip.length() == sizeof ip && !ip.is_fragment() &&
                        ip.destination == context.tables.vtep;
    return is_esp ? unseal(packet, context) : pass;
  }
};

// A key of one VPC admits nothing to another.
struct CheckEncryption {
  Verdict operator()(const Packet& packet) const {
    if (packet.sealed_for != Vni{})
      return packet.sealed_for == packet.vni ? pass : Drop::not_authentic;
    return packet.vpc->config.encryption.mode == config::EncryptionMode::required
               ? Drop::unencrypted
               : pass;
  }
};

}  // namespace nimbus::dataplane
