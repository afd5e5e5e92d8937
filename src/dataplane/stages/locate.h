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

// The address that it would have come from, were an ICMP error a reply.
inline Ip6 flow_source(const Packet& packet) {
  if (!packet.transport.is_error) [[likely]]
    return packet.mapped_source();
  const size_t quote = sizeof(EthernetHeader) + packet.transport.offset + sizeof(IcmpHeader);
  return packet.is_v4() ? mapped(packet.at<Ip4Header>(quote).destination)
                        : packet.at<Ip6Header>(quote).destination;
}

inline void hash_flow(Packet& packet, const Flows& flows) {
  packet.hash = flows.table().hash(packet.key);
  flows.table().prefetch_slot(packet.hash);
}

struct LocateOutbound {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    const Transport& transport = packet.transport;
    packet.key = {.local = flow_source(packet),
                  .remote = packet.mapped_destination(),
                  .local_port = transport.source_port,
                  .remote_port = transport.destination_port,
                  .protocol = transport.protocol,
                  .remote_asks = transport.shape == Transport::Shape::answer,
                  .port = packet.guard->port};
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
    const Transport& transport = packet.transport;
    FlowKey& key = packet.key = {.local = packet.mapped_destination(),
                                 .remote = flow_source(packet),
                                 .local_port = transport.destination_port,
                                 .remote_port = transport.source_port,
                                 .protocol = transport.protocol,
                                 .remote_asks = transport.shape == Transport::Shape::question,
                                 .port = packet.guard->port};
    if (packet.hop->kind == NextHop::Kind::nat) return locate_behind_nat(packet);
    if (packet.hop->kind == NextHop::Kind::one_to_one) {
      packet.translation = Translation::one_to_one;
      key.local = mapped(packet.guard->interface->address(Family::v4)->address.v4());
    }
    hash_flow(packet, context.flows);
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
