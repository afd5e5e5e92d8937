// Rewrites the host's end of a packet as its flow says, and the checksums with it (RFC 3022 §4).
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

Verdict translate(Packet& packet);

// It comes after every check that may need an ICMP error, since that must quote what was sent.
struct Translate {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    if (packet.via_internet)
      packet.vpc =
          packet.direction == Direction::egress ? context.tables.internet : packet.guard->vpc;
    if (packet.translation == Translation::none) return pass;
    if (context.is_trace()) context.tracer->translating(packet);
    return translate(packet);
  }
};

}  // namespace nimbus::dataplane
