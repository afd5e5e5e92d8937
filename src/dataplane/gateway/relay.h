// The boot server and the BGP speaker never see a host's addresses: the gateway puts others in
// their place, which stand for the host's port.
#pragma once

#include "config/speaker.h"
#include "dataplane/gateway/link.h"

namespace nimbus::dataplane {

// The same TCP segment or UDP datagram, between other addresses.
Answer readdressed(const Datagram& datagram, const Addressing& addressing);

// TCP has its ports where UDP does.
inline Be16 destination_port_of(const Datagram& datagram) {
  return Reader(datagram.payload).read<UdpHeader>().destination_port;
}

constexpr bool is_bgp_or_bfd(Protocol protocol, Be16 port) {
  return (protocol == Protocol::tcp && port == config::speaker::bgp_port) ||
         (protocol == Protocol::udp && port == config::speaker::bfd_port);
}

// These keep no state, so a session goes on in the next process.
Answer to_speaker(PortId port, const Link& link, const Datagram& datagram);
Answer from_speaker(const config::speaker::Caller& caller, const Link& link,
                    const Datagram& datagram);

}  // namespace nimbus::dataplane
