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
      return follow(packet, copy, stored);
    }
    return follow(packet, *stored, stored);
  }

 private:
  bool is_superseded(const Flow& flow, const Packet& packet) const {
    return flow.expires < context.now || flow.via_internet != packet.via_internet ||
           (packet.is_syn() && (flow.cut || flow.tcp.is_over()));
  }

  // `flow` is `stored`, or a trace's copy of it.
  Verdict follow(Packet& packet, Flow& flow, Flow* stored) const {
    const Firewall& firewall = *packet.guard->firewall;
    if (flow.revision != firewall.revision()) [[unlikely]]
      review(flow, firewall, context.now);
    if (context.is_trace()) [[unlikely]]
      context.tracer->matched(packet, flow);
    if (flow.cut) [[unlikely]]
      return refuse(packet, flow);
    if (packet.direction == Direction::ingress && packet.translation != flow.translation)
      return Drop::flow_conflict;
    const Verdict verdict = account(packet, flow);
    if (!verdict.passed()) return look_elsewhere(packet, flow, verdict);
    packet.flow = stored;
    return pass;
  }

  // An ICMP error keeps no flow alive (RFC 5508 REQ-6).
  Verdict account(Packet& packet, Flow& flow) const {
    const Transport& transport = packet.transport;
    if (!transport.is_error) {
      const bool from_opener = packet.direction == flow.opened;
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
    packet.translated = packet.direction == Direction::egress ? flow.outer : flow.local_end();
    return pass;
  }

  // `stored` is a flow with the same key that is over.
  Verdict open(Packet& packet, Flow* stored) const;
  Verdict refuse(const Packet& packet, const Flow& flow) const;
  Verdict deny(const Packet& packet, const Flow& flow, Verdict verdict) const;
  Verdict look_elsewhere(Packet& packet, const Flow& flow, Verdict refusal) const;
  // Returns a closed connection that has to make way for it, if any.
  tl::expected<Flow*, Drop> choose_outer(const Packet& packet, Flow& flow) const;
  void record(const Packet& packet, const FirewallDecision& decision) const;
};

}  // namespace nimbus::dataplane
