// What the switch's parser finds in a frame. A rule compares these by a value and a mask.
#pragma once

#include <optional>

#include "net/headers.h"

namespace nimbus::lab::eswitch {

struct Layer {
  EthernetHeader ethernet;
  uint8_t ip_version = 0;
  uint8_t ip_words = 0;  // IPv4's header length.
  uint8_t traffic_class = 0;
  uint8_t ttl = 0;
  Protocol protocol{};  // After any extension headers.
  uint8_t is_fragment = 0;
  Be32 flow_label;
  Ip6 source;  // IPv4 is in the first four bytes.
  Ip6 destination;
  Be16 source_port;
  Be16 destination_port;
  uint8_t tcp_flags = 0;
  uint8_t is_network_sound = 0;
  uint8_t is_transport_sound = 0;
};

struct Fields {
  Be16 port;
  Layer outer;
  uint8_t is_vxlan = 0;
  Be32 shifted_vni;
  Layer inner;

  static Fields of(ByteView frame, uint16_t port);
  Fields masked(const Fields& mask) const;
  bool operator<(const Fields& other) const { return std::memcmp(this, &other, sizeof other) < 0; }
};

static_assert(Wire<Fields>);

// Where the frame's TCP or UDP header is, if it has one.
std::optional<size_t> transport_offset(ByteView frame);

}  // namespace nimbus::lab::eswitch
