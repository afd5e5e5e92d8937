// Packet headers as they lie on the wire.
#pragma once

#include "net/address.h"
#include "net/bytes.h"

namespace nimbus {

namespace ether_type {
inline constexpr Be16 ipv4{0x0800};
inline constexpr Be16 arp{0x0806};
inline constexpr Be16 vlan{0x8100};
inline constexpr Be16 ipv6{0x86dd};
inline constexpr Be16 service_vlan{0x88a8};
}  // namespace ether_type

enum class Protocol : uint8_t {
  hop_by_hop = 0,
  icmp = 1,
  tcp = 6,
  udp = 17,
  routing = 43,
  fragment = 44,
  icmp6 = 58,
  destination_options = 60,
  sctp = 132,
};

constexpr bool has_ports(Protocol protocol) {
  return protocol == Protocol::tcp || protocol == Protocol::udp || protocol == Protocol::sctp;
}

constexpr bool is_extension_header(Protocol protocol) {
  return protocol == Protocol::hop_by_hop || protocol == Protocol::routing ||
         protocol == Protocol::fragment || protocol == Protocol::destination_options;
}

namespace udp_port {
inline constexpr Be16 dhcp_server{67};
inline constexpr Be16 dhcp_client{68};
inline constexpr Be16 dhcp6_client{546};
inline constexpr Be16 dhcp6_server{547};
inline constexpr Be16 esp{4500};
inline constexpr Be16 vxlan{4789};
}  // namespace udp_port

struct EthernetHeader {
  Mac destination;
  Mac source;
  Be16 type;
};

// IEEE 802.1Q §9.6. It comes before the frame's own type.
struct VlanTag {
  Be16 type = ether_type::vlan;
  Be16 control;

  uint16_t id() const { return control.value() & 0xfff; }
};

// Returns the frame's new start. There must be room before `frame`.
inline uint8_t* insert_tag(uint8_t* frame, VlanTag tag) {
  uint8_t* start = frame - sizeof tag;
  std::memmove(start, frame, offsetof(EthernetHeader, type));
  std::memcpy(start + offsetof(EthernetHeader, type), &tag, sizeof tag);
  return start;
}

// RFC 826, for IPv4 over Ethernet.
struct ArpMessage {
  static constexpr Be16 request{1};
  static constexpr Be16 reply{2};

  Be16 hardware_type{1};
  Be16 protocol_type = ether_type::ipv4;
  uint8_t hardware_size = sizeof(Mac);
  uint8_t protocol_size = sizeof(Ip4);
  Be16 operation;
  Mac sender_mac;
  Ip4 sender_ip;
  Mac target_mac;
  Ip4 target_ip;
};

// RFC 791 §3.1.
struct Ip4Header {
  static constexpr uint16_t dont_fragment = 0x4000;
  static constexpr uint16_t more_fragments = 0x2000;
  static constexpr uint16_t offset_mask = 0x1fff;

  uint8_t version_and_length = 0x45;
  uint8_t traffic_class = 0;
  Be16 total_length;
  Be16 id;
  Be16 fragment;
  uint8_t ttl = 64;
  Protocol protocol{};
  Be16 checksum;
  Ip4 source;
  Ip4 destination;

  unsigned version() const { return version_and_length >> 4U; }
  size_t length() const { return size_t{version_and_length & 0x0fU} * 4; }
  bool is_fragment() const { return (fragment.value() & (more_fragments | offset_mask)) != 0; }
  bool may_fragment() const { return (fragment.value() & dont_fragment) == 0; }
};

// RFC 8200 §3.
struct Ip6Header {
  Be32 version_class_and_flow{6U << 28};
  Be16 payload_length;
  Protocol next_header{};
  uint8_t hop_limit = 64;
  Ip6 source;
  Ip6 destination;

  unsigned version() const { return version_class_and_flow.value() >> 28; }
  uint8_t traffic_class() const {
    return static_cast<uint8_t>(version_class_and_flow.value() >> 20);
  }
  uint32_t flow_label() const { return version_class_and_flow.value() & 0xfffff; }
};

// RFC 8200 §4.5.
struct Ip6FragmentHeader {
  Protocol next_header{};
  uint8_t reserved = 0;
  Be16 offset_and_flags;
  Be32 id;

  size_t offset() const { return offset_and_flags.value() & 0xfff8U; }
  bool has_more() const { return (offset_and_flags.value() & 1) != 0; }
};

struct UdpHeader {
  Be16 source_port;
  Be16 destination_port;
  Be16 length;
  Be16 checksum;
};

// RFC 9293 §3.1.
struct TcpHeader {
  static constexpr uint8_t fin = 0x01;
  static constexpr uint8_t syn = 0x02;
  static constexpr uint8_t rst = 0x04;
  static constexpr uint8_t ack = 0x10;

  Be16 source_port;
  Be16 destination_port;
  Be32 sequence;
  Be32 acknowledgement;
  uint8_t shifted_length = 0x50;
  uint8_t flags = 0;
  Be16 window;
  Be16 checksum;
  Be16 urgent;

  size_t length() const { return (size_t{shifted_length} >> 4) * 4; }
  bool has(uint8_t flag) const { return (flags & flag) != 0; }
  bool opens() const { return (flags & (fin | syn | rst | ack)) == syn; }
};

inline bool holds_tcp_header(ByteView segment) {
  if (segment.size() < sizeof(TcpHeader)) return false;
  const size_t length = reinterpret_cast<const TcpHeader*>(segment.data())->length();
  return length >= sizeof(TcpHeader) && length <= segment.size();
}

// RFC 792 and RFC 4443 §2.1.
struct IcmpHeader {
  uint8_t type = 0;
  uint8_t code = 0;
  Be16 checksum;
  Be32 detail;
};

// Whether a message of this type reports on a packet, which it quotes.
constexpr bool is_icmp_error(Family family, uint8_t type) {
  if (family == Family::v6) return type < 128;
  return type == 3 || type == 4 || type == 5 || type == 11 || type == 12;
}

// RFC 7348 §5.
struct VxlanHeader {
  static constexpr uint8_t has_vni = 0x08;

  // In `features`, under a derived ESP key: its sender begins a new epoch when it is asked to.
  static constexpr uint8_t renews_on_request = 0x01;

  uint8_t flags = has_vni;
  uint8_t features = 0;  // Reserved in RFC 7348.
  uint8_t reserved = 0;
  uint8_t relay_reason = 0;  // Reserved too; holders of a NAT address use it among themselves.
  Be32 shifted_vni;

  static VxlanHeader of(Vni vni) { return {.shifted_vni = Be32(number(vni) << 8)}; }
  Vni vni() const { return Vni{shifted_vni.value() >> 8}; }
};

// RFC 4303 §2, with the IV of RFC 4106 §3.1.
struct EspHeader {
  Be32 spi;
  Be32 sequence;
  Be64 iv;
};

// What VXLAN over IPv4 puts in front of a frame.
struct TunnelHeaders {
  EthernetHeader ethernet;
  Ip4Header ip;
  UdpHeader udp;
  VxlanHeader vxlan;
};

static_assert(sizeof(EthernetHeader) == 14 && sizeof(ArpMessage) == 28);
static_assert(sizeof(Ip4Header) == 20 && sizeof(Ip6Header) == 40 && sizeof(TcpHeader) == 20);
static_assert(sizeof(UdpHeader) == 8 && sizeof(IcmpHeader) == 8 && sizeof(VxlanHeader) == 8);
static_assert(sizeof(TunnelHeaders) == 50 && Wire<TunnelHeaders>);

}  // namespace nimbus
