// Works out which flow a packet belongs to, and which worker has that flow.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

struct FollowFragments {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    if (!packet.transport.parse_verdict.passed()) return packet.transport.parse_verdict;
    if (packet.transport.piece == Transport::Piece::whole || packet.fragment_followed) [[likely]]
      return pass;
    return follow(packet);
  }

 private:
  [[gnu::noinline]] Verdict follow(Packet& packet) const {
    if (context.is_trace()) return Drop::bad_fragment;
    Verdict verdict = context.steer(packet, context.flows.owner_of(context.fragments.hash(packet)));
    if (verdict.passed()) verdict = context.fragments.follow(packet, context.now);
    packet.fragment_followed = verdict.passed();
    return verdict;
  }
};

inline void hash_flow(Packet& packet, const Flows& flows) {
  packet.hash = flows.table().hash(packet.key);
  flows.table().prefetch_slot(packet.hash);
}

// The address that it would have come from, were an ICMP error a reply.
inline Ip6Words flow_source(const Packet& packet) {
  if (!packet.transport.is_error) [[likely]]
    return packet.is_v4() ? words_of(packet.ip4().source) : words_of(packet.ip6().source);
  const size_t quote = sizeof(EthernetHeader) + packet.transport.offset + sizeof(IcmpHeader);
  return packet.is_v4() ? words_of(packet.at<Ip4Header>(quote).destination)
                        : words_of(packet.at<Ip6Header>(quote).destination);
}

inline void set_key(Packet& packet, Direction direction) {
  const Transport& transport = packet.transport;
  const Ip6Words source = flow_source(packet);
  const Ip6Words destination = packet.destination_words();
  if (direction == Direction::egress)
    packet.key.assign(source, destination, transport.source_port, transport.destination_port,
                      transport.protocol, transport.shape == Transport::Shape::answer,
                      packet.guard->port);
  else
    packet.key.assign(destination, source, transport.destination_port, transport.source_port,
                      transport.protocol, transport.shape == Transport::Shape::question,
                      packet.guard->port);
}

struct LocateOutbound {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    set_key(packet, Direction::egress);
    const FlowKey& key = packet.key;
    const Flows& flows = context.flows;
    hash_flow(packet, flows);
    if (flows.workers() == 1) return pass;
    const bool is_behind_nat =
        packet.via_internet &&
        public_face(*packet.guard, unmapped(key.local)) == Translation::shared;
    return context.steer(packet, is_behind_nat
                                     ? flows.owner_of(key.port, NatSide::local, key.local_port)
                                     : flows.owner_of(packet.hash));
  }
};

struct LocateInbound {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    set_key(packet, Direction::ingress);
    if (packet.hop->kind == NextHop::Kind::nat) return locate_behind_nat(packet);
    if (packet.hop->kind == NextHop::Kind::one_to_one) {
      packet.translation = Translation::one_to_one;
      packet.key.local = mapped(packet.guard->interface->address(Family::v4)->address.v4());
    }
    hash_flow(packet, context.flows);
    if (context.flows.workers() == 1) return pass;
    return context.steer(packet, context.flows.owner_of(packet.hash));
  }

 private:
  Verdict locate_behind_nat(Packet& packet) const {
    FlowKey& key = packet.key;
    const Flows& flows = context.flows;
    packet.translation = Translation::shared;
    if (!context.steer(packet, flows.owner_of(key.port, NatSide::outside, key.local_port)).passed())
      return for_worker;
    const NatPorts* ports = flows.nat_ports(key.port, key.protocol);
    if (ports == nullptr || !ports->find_local_end(key)) return Drop::no_translation;
    hash_flow(packet, flows);
    return pass;
  }
};

struct PrefetchFlow {
  const Context& context;

  Verdict operator()(const Packet& packet) const {
    context.flows.table().prefetch_record(packet.hash);
    return pass;
  }
};

}  // namespace nimbus::dataplane
