// What the card's embedded switch is told to do with the packets of one flow, in one direction.
#pragma once

#include "dataplane/flows/flow.h"

namespace nimbus::dataplane {

// Every field of a packet that the pipeline's decision depends on, and that a rule can compare.
struct Match {
  Ip6 source;  // IPv4 is mapped.
  Ip6 destination;
  Vni vni{};                // Ingress only, as are the two VTEPs.
  uint32_t flow_label = 0;  // Egress only, where it picks the path.
  Ip4 source_vtep;
  Ip4 destination_vtep;
  Mac source_mac;  // Egress only.
  Mac destination_mac;
  Be16 source_port;
  Be16 destination_port;
  PortId in_port{};
  Direction direction{};
  Protocol protocol{};
  uint8_t ttl = 0;  // A rule cannot compare it with a range, and a flow seldom changes it.
  uint8_t ecn = 0;  // Of the outermost header.

  Family family() const { return is_mapped(source) ? Family::v4 : Family::v6; }
  bool operator==(const Match&) const = default;
};

// Egress also wraps the frame in `tunnel`, and ingress first takes it out of its own.
struct Actions {
  Mac source_mac;
  Mac destination_mac;
  std::optional<Endpoint> translated;  // What the host's end becomes.
  TunnelHeaders tunnel;
  PortId out_port{};

  bool operator==(const Actions& other) const {
    return source_mac == other.source_mac && destination_mac == other.destination_mac &&
           translated == other.translated && out_port == other.out_port &&
           std::ranges::equal(bytes_of(tunnel), bytes_of(other.tunnel));
  }
};

struct Rule {
  Match match;
  Actions actions;
};

}  // namespace nimbus::dataplane
