// Holds an interface to its bandwidth limits, and a tenant to its share of an edge. It comes after
// the firewall, so that what is denied uses up none of them.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

struct Police {
  const Context& context;

  Verdict operator()(const Packet& packet) const {
    RateLimits* limits = limits_for(packet);
    if (limits == nullptr) return pass;
    const size_t way = index(packet.direction);
    if ((packet.via_internet &&
         !admits(limits->internet[way], "traffic with the Internet", packet)) ||
        !admits(limits->all[way], "traffic", packet))
      return Drop::over_limit;
    if (!limits->shares || packet.direction == Direction::egress) return pass;
    if (!context.is_trace())
      return limits->shares->admits(packet.outer_source, packet.ip_size(), context.instant)
                 ? pass
                 : Drop::over_share;
    context.tracer->limited(packet, "traffic of all tenants", limits->source.capacity_mbps);
    return pass;
  }

 private:
  RateLimits* limits_for(const Packet& packet) const {
    if (packet.direction == Direction::egress)
      return context.tables.attachment(packet.in_port).limits;
    if (packet.guard != nullptr) return packet.guard->limits;
    return packet.hop->is_for_a_host() ? context.tables.attachment(packet.hop->port).limits
                                       : nullptr;
  }

  bool admits(RateLimit& limit, std::string_view what, const Packet& packet) const {
    if (limit.mbps() == 0) return true;
    if (!context.is_trace()) return limit.admits(packet.ip_size(), context.instant);
    context.tracer->limited(packet, what, limit.mbps());
    return true;
  }
};

}  // namespace nimbus::dataplane
