// Takes a packet for a load balancer's address to the host that has its connection.
//
// A new connection goes to the host that ranks first for it. When hosts come and go, an open one
// may no longer rank first, and a border may send to any host. So a DPU without the flow passes the
// packet on to the next in rank, as in GitHub's GLB. No DPU keeps state for another's connection.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

// For a packet that is on its way to a host, and has no flow there. Nothing if it stays here.
std::optional<Verdict> pass_on(Packet& packet, const Tables& tables);

// A sender's choice among the hosts, which spares most packets from being passed on.
const Tunnel* choose_host(const Packet& packet, const Tables& tables);

// Only a datagram's first fragment has ports, and a border may have sent each to another host. So
// they first meet at one that all can name.
struct GatherFragments {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    return packet.transport.piece == Transport::Piece::whole ? pass : gather(packet);
  }

 private:
  Verdict gather(Packet& packet) const;
};

}  // namespace nimbus::dataplane
