// The stateful firewall. A packet either goes on with its flow, or asks the rules for a new one.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

struct Track {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    Flow* stored = context.flows.table().find(packet.key, packet.hash);
    if (stored == nullptr || is_superseded(*stored, packet)) return open(packet, stored);
    if (context.is_trace()) [[unlikely]] {
      Flow copy = *stored;
      return follow(packet, copy);
    }
    return follow(packet, *stored);
  }

 private:
  static bool is_syn(const Packet& packet) {
    const Transport& transport = packet.transport;
    return transport.protocol == Protocol::tcp && !transport.is_error &&
           transport.piece != Transport::Piece::later &&
           packet.at<TcpHeader>(sizeof(EthernetHeader) + transport.offset).opens();
  }

  bool is_superseded(const Flow& flow, const Packet& packet) const {
    return flow.expires < context.now || flow.via_internet != packet.via_internet ||
           (is_syn(packet) && (flow.cut || flow.tcp.is_over()));
  }

  Verdict follow(Packet& packet, Flow& flow) const {
    const Firewall& firewall = *packet.guard->firewall;
    if (flow.revision != firewall.revision()) [[unlikely]]
      review(flow, firewall, context.now);
    if (context.is_trace()) [[unlikely]]
      context.witness->matched(packet, flow);
    if (flow.cut) [[unlikely]]
      return refuse(packet, flow);
    if (packet.leg == Direction::ingress && packet.translation != flow.translation)
      return Drop::flow_conflict;
    return account(packet, flow);
  }

  // An ICMP error keeps no flow alive (RFC 5508 REQ-6).
  Verdict account(Packet& packet, Flow& flow) const {
    const Transport& transport = packet.transport;
    if (!transport.is_error) {
      const bool from_opener = packet.leg == flow.opened;
      if (transport.protocol == Protocol::tcp && transport.piece != Transport::Piece::later)
        if (const Verdict verdict = flow.tcp.follow(packet.segment(), from_opener,
                                                    transport.piece == Transport::Piece::first);
            !verdict.passed())
          return verdict;
      flow.answered |= !from_opener;
      flow.expires = context.now + flow.lifetime();
      ++flow.packets;
      flow.bytes += packet.ip_size();
    }
    packet.translation = flow.translation;
    packet.translated = packet.leg == Direction::egress
                            ? flow.outer
                            : Endpoint{low_bytes(flow.key.local), flow.key.local_port};
    return pass;
  }

  // `stored` is a flow with the same key that is over.
  Verdict open(Packet& packet, Flow* stored) const;
  Verdict refuse(const Packet& packet, const Flow& flow) const;
  Verdict choose_outer(const Packet& packet, Flow& flow) const;
  void record(const Packet& packet, const Ruling& ruling) const;
};

}  // namespace nimbus::dataplane
