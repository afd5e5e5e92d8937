// Answers a TCP segment whose connection no host has (RFC 9293 §3.10.7.1).
#pragma once

#include "net/frames.h"

namespace nimbus::dataplane {

// `packet` is a whole segment with an acknowledgement. Returns an IP packet, or none.
inline Bytes tcp_reset(ByteView packet) {
  const auto datagram = Datagram::parse(packet);
  if (!datagram || !datagram->is_intact()) return {};
  const auto header = Reader(datagram->payload).read<TcpHeader>();
  return tcp_packet({datagram->addressing.destination, datagram->addressing.source},
                    {.source_port = header.destination_port,
                     .destination_port = header.source_port,
                     .sequence = header.acknowledgement,
                     .flags = TcpHeader::rst});
}

}  // namespace nimbus::dataplane
