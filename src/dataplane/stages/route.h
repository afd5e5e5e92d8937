// Finds a packet's next hop, and does a router's duties on the way (RFC 1812 §5.2).
#pragma once

#include "dataplane/stages/context.h"
#include "dataplane/tables/route_book.h"
#include "net/checksum.h"

namespace nimbus::dataplane {

inline Verdict take_route(const NextHop* hop, const VpcTable& vpc, Packet& packet, Tracer* tracer) {
  packet.hop = hop;
  packet.mtu = static_cast<uint16_t>(vpc.config.mtu);
  if (tracer != nullptr) [[unlikely]]
    tracer->routed(packet, vpc.book->listing());
  if (packet.hop == nullptr) return Drop::no_route;
  switch (packet.hop->kind) {
    case NextHop::Kind::unreachable:
      return Drop::no_route;
    case NextHop::Kind::martian:
      return Drop::martian_destination;
    case NextHop::Kind::gateway:
      return for_gateway;
    default:
      return pass;
  }
}

inline Verdict route_in(const VpcTable& vpc, Packet& packet, Tracer* tracer) {
  return take_route(packet.find_destination(vpc.routes), vpc, packet, tracer);
}

// Most of a burst from the fabric is for one address, and a host's own is deepest in the trie.
class LastLookup {
 public:
  LastLookup() = default;

  const NextHop* find(const PrefixTable<NextHop>& table, const Packet& packet) {
    const Ip6Words address = packet.destination_words();
    if (&table != table_ || address[0] != address_[0] || address[1] != address_[1] ||
        packet.family != family_)
      *this = {table, packet};
    return hop_;
  }

 private:
  LastLookup(const PrefixTable<NextHop>& table, const Packet& packet)
      : table_(&table),
        address_(packet.destination_words()),
        family_(packet.family),
        hop_(packet.find_destination(table)) {}

  const PrefixTable<NextHop>* table_ = nullptr;
  Ip6Words address_{};
  Family family_{};
  const NextHop* hop_ = nullptr;
};

struct RouteOutbound {
  const Context& context;

  Verdict operator()(Packet& packet) const {
    const Verdict verdict = route_in(*packet.vpc, packet, context.tracer);
    if (!verdict.passed() || packet.hop->kind != NextHop::Kind::internet) return verdict;
    if (packet.guard == nullptr) return Drop::no_public_address;
    packet.via_internet = true;
    const Verdict onward = route_in(*context.tables.internet, packet, context.tracer);
    packet.mtu = std::min(packet.mtu, static_cast<uint16_t>(packet.vpc->config.mtu));
    return onward;
  }
};

// Finds the host that a packet is for. A DPU is no transit router: only on an edge does what comes
// out of one tunnel go into another.
struct RouteInbound {
  const Context& context;
  mutable LastLookup last{};

  Verdict operator()(Packet& packet) const {
    const Tables& tables = context.tables;
    const bool is_public = packet.vpc == tables.internet;
    if (is_public && !tables.is_edge()) return to_public_address(packet);
    const NextHop* hop = last.find(packet.vpc->routes, packet);
    if (const Verdict verdict = take_route(hop, *packet.vpc, packet, context.tracer);
        !verdict.passed())
      return verdict;
    if (!packet.hop->is_for_a_host()) return is_public ? pass : Drop::not_local;
    packet.set_guard(tables.attachment(packet.hop->port));
    return pass;
  }

 private:
  Verdict to_public_address(Packet& packet) const {
    const PublicTable& table = *context.tables.public_table;
    packet.via_internet = true;
    packet.hop = last.find(table.routes, packet);
    if (context.is_trace()) context.tracer->routed(packet, table.listing);
    if (packet.hop == nullptr) return Drop::no_translation;
    if (packet.hop->kind == NextHop::Kind::nat) return pass;
    packet.set_guard(context.tables.attachment(packet.hop->port));
    packet.mtu = static_cast<uint16_t>(packet.guard->vpc->config.mtu);
    const Ip destination = packet.destination();
    const bool is_the_hosts = packet.hop->kind != NextHop::Kind::exposed ||
                              packet.guard->shared_hop(destination) != nullptr ||
                              packet.guard->interface->owns(destination);
    return is_the_hosts ? pass : Drop::not_for_gateway;
  }
};

// Once a packet for a public address is in its host's VPC, that has the last word on its way.
struct RouteToHost {
  Verdict operator()(Packet& packet) const {
    if (!packet.via_internet && packet.translation == Translation::none) return pass;
    return route_in(*packet.vpc, packet, nullptr);
  }
};

// An edge has one link, and sends nothing back out of it. A host that sends to its own shared
// address would route the packet straight back.
struct TurnInward {
  const Tables& tables;

  Verdict operator()(const Packet& packet) const {
    if (!packet.hop->is_for_a_host()) return pass;
    const bool would_loop =
        packet.vpc == tables.internet || (packet.hop->shared && packet.hop->port == packet.in_port);
    return would_loop ? Drop::not_local : for_host;
  }
};

// Handing on between the holders of an address is no hop.
struct CheckLimits {
  Verdict operator()(const Packet& packet) const {
    if (packet.relay_reason != RelayReason::none) return pass;
    if ((packet.is_v4() ? packet.ip4().ttl : packet.ip6().hop_limit) <= 1) return Drop::ttl_expired;
    const bool can_fit =
        packet.ip_size() <= packet.mtu || (packet.is_v4() && packet.ip4().may_fragment());
    return can_fit ? pass : Drop::too_big;
  }
};

struct FragmentIfTooBig {
  Verdict operator()(const Packet& packet) const {
    return packet.ip_size() > packet.mtu && packet.relay_reason == RelayReason::none ? for_slow_path
                                                                                     : pass;
  }
};

inline void count_hop(const Packet& packet) {
  if (packet.is_v4())
    decrement_ttl(packet.ip4());
  else
    --packet.ip6().hop_limit;
}

inline void address_to_host(Packet& packet, Mac mac) {
  count_hop(packet);
  packet.ethernet().destination = mac;
  packet.ethernet().source = config::gateway_mac;
  packet.out_port = packet.hop->port;
}

// Finishes the packets for hosts on this DPU. Those for tunnels go by untouched.
struct Deliver {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    const NextHop& hop = *packet.hop;
    if (hop.kind == NextHop::Kind::host) {
      address_to_host(packet, tables.attachment(hop.port).interface->mac);
    } else if (hop.kind == NextHop::Kind::segment) {
      const auto known = tables.neighbours->find({hop.port, packet.destination()});
      if (known == tables.neighbours->end()) return for_slow_path;
      address_to_host(packet, known->second);
    } else if (hop.kind != NextHop::Kind::tunnel) {
      return Drop::no_route;  // The gateway's own packets are not translated.
    }
    return pass;
  }
};

}  // namespace nimbus::dataplane
