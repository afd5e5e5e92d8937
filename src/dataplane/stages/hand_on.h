// Takes a packet for a shared NAT address to the holder that owns its port.
//
// A datagram's later fragments have no port, and the border may have sent each to another holder.
// So they first meet at one that all can name, which learns the port from the first.
#pragma once

#include "dataplane/stages/locate.h"

namespace nimbus::dataplane {

struct FindNatOwner {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    return packet.hop->kind == NextHop::Kind::nat ? find(packet) : pass;
  }

 private:
  Verdict find(Packet& packet) const {
    const NatAddress& shared = context.tables.public_table->nat.at(packet.ip4().destination);
    if (packet.transport.piece != Transport::Piece::whole && packet.came_on == RelayReason::none &&
        !packet.fragment_followed) {
      const NextHop& meeting = meeting_point(packet.ip4(), shared);
      if (meeting.kind == NextHop::Kind::tunnel)
        return send(packet, meeting, RelayReason::to_meeting);
    }
    if (const Verdict verdict = FollowFragments{context}(packet); !verdict.passed()) return verdict;

    const Transport& transport = packet.transport;
    const NextHop* owner = shared.owner_of(transport.destination_port.value());
    if (owner == nullptr || transport.shape == Transport::Shape::question)
      return Drop::no_translation;
    if (owner->kind == NextHop::Kind::tunnel) return send(packet, *owner, RelayReason::to_owner);
    packet.set_guard(context.tables.attachment(owner->port));
    packet.mtu = static_cast<uint16_t>(packet.guard->vpc->config.mtu);
    if (const NatPorts* ports = context.flows.nat_ports(owner->port, transport.protocol))
      ports->prefetch({packet.ip4().destination, transport.destination_port});
    return pass;
  }

  // Every holder, of any release, must come to the same answer.
  static const NextHop& meeting_point(const Ip4Header& ip, const NatAddress& shared) {
    const size_t turn = (size_t{ip.source.number()} + ip.id.value()) % shared.answering.size();
    return shared.holders.at(shared.answering[turn]);
  }

  static Verdict send(Packet& packet, const NextHop& holder, RelayReason relay_reason) {
    if (relay_reason <= packet.came_on) return Drop::not_local;
    packet.hop = &holder;
    packet.relay_reason = relay_reason;
    return pass;
  }
};

}  // namespace nimbus::dataplane
