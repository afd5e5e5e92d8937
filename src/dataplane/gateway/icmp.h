// Echo replies and error messages (RFC 792, RFC 4443). Each returns an IP packet.
#pragma once

#include "dataplane/gateway/link.h"

namespace nimbus::dataplane {

Answer answer_echo(const Datagram& request);

// Tells the sender of `packet` why it was dropped. Empty where the RFCs forbid that.
Bytes icmp_error(Drop reason, ByteView packet, const Ip& gateway, unsigned mtu);

}  // namespace nimbus::dataplane
