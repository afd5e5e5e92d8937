// How hosts and their gateway find each other: ARP (RFC 826), neighbour discovery (RFC 4861) and
// router advertisements, with routes (RFC 4191) and DNS (RFC 8106).
#pragma once

#include "dataplane/gateway/link.h"

namespace nimbus::dataplane {

namespace discovery_type {
inline constexpr uint8_t router_solicitation = 133;
inline constexpr uint8_t router_advertisement = 134;
inline constexpr uint8_t neighbour_solicitation = 135;
inline constexpr uint8_t neighbour_advertisement = 136;
}  // namespace discovery_type

struct Discovery {
  std::vector<Bytes> frames;
  std::optional<Ip> seen;  // An address that the frame's sender has shown to be its own.
};

using Discovered = tl::expected<Discovery, Drop>;

Discovered answer_arp(const Link& link, Mac sender, ByteView message);

bool is_neighbour_discovery(const Datagram& datagram);
Discovered answer_neighbour_discovery(const Link& link, Mac sender, const Datagram& datagram);

// Frames; several where the options do not fit in one, none on a link without IPv6.
std::vector<Bytes> router_advertisements(const Link& link);

// A frame that asks who has `address` on `segment`.
Bytes solicitation(const config::Segment& segment, const Ip& address);

}  // namespace nimbus::dataplane
