#include "evpn/message.h"

#include <algorithm>

namespace nimbus::evpn {
namespace {

constexpr size_t marker_size = 16;
constexpr size_t header_size = 19;
constexpr size_t largest_message = 4096;
constexpr uint8_t bgp_version = 4;
constexpr uint16_t as_trans = 23456;  // RFC 6793 §9
constexpr uint8_t capabilities_parameter = 2;

enum Capability : uint8_t {
  multiprotocol = 1,
  route_refresh = 2,
  graceful_restart = 64,
  four_byte_asn = 65,
};

bool has_fitting_length(MessageType type, size_t body) {
  switch (type) {
    case MessageType::open:
      return body >= 10;
    case MessageType::notification:
      return body >= 2;
    case MessageType::keepalive:
      return body == 0;
    default:
      return body >= 4;
  }
}

bool read_capabilities(Reader in, Open& open) {
  while (!in.done()) {
    const uint8_t code = in.u8();
    Reader value(in.take(in.u8()));
    if (code == multiprotocol) {
      const uint16_t afi = value.u16();
      const auto safi = static_cast<uint8_t>(value.u16());
      open.speaks_evpn |= afi == afi_l2vpn && safi == safi_evpn;
      if (const auto family = unicast_family(afi, safi)) open.unicast.insert(*family);
    } else if (code == graceful_restart && value.rest().size() > 2) {  // It lists a family.
      open.restart_seconds = value.u16() & 0xfff;
    } else if (code == four_byte_asn) {
      open.asn = value.u32();
      open.four_byte_asns = true;
    }
    if (!value.ok()) return false;
  }
  return in.ok();
}

}  // namespace

Parsed<std::optional<Message>> take_message(ByteView& stream) {
  if (stream.size() < header_size) return std::nullopt;
  Reader in(stream);
  if (!std::ranges::all_of(in.take(marker_size), [](uint8_t byte) { return byte == 0xff; }))
    return notify(Notification::header, 1, "a message has no marker");
  const size_t length = in.u16();
  const auto type = in.read<MessageType>();
  if (type < MessageType::open || type > MessageType::route_refresh)
    return notify(Notification::header, 3, "a message's type is unknown",
                  Writer().put(type).take());
  if (length < header_size || length > largest_message ||
      !has_fitting_length(type, length - header_size))
    return notify(Notification::header, 2, "a message's length is wrong",
                  Writer().u16(length).take());
  const ByteView body = in.take(length - header_size);
  if (!in.ok()) return std::nullopt;
  stream = in.rest();
  return Message{type, body};
}

Parsed<Open> parse_open(ByteView body) {
  Reader in(body);
  if (in.u8() != bgp_version)
    return notify(Notification::open, 1, "the peer does not speak BGP-4", {0, bgp_version});
  Open open{.asn = in.u16(),
            .hold_seconds = in.u16(),
            .router_id = in.read<Ip4>(),
            .speaks_evpn = false,
            .four_byte_asns = false};
  size_t length = in.u8();
  const bool long_lengths = length == 255 && Reader(in).u8() == 255;  // RFC 9072 §2
  if (long_lengths) length = in.u24() & 0xffff;
  Reader parameters(in.take(length));
  while (!parameters.done()) {
    const uint8_t type = parameters.u8();
    const Reader value(parameters.take(long_lengths ? parameters.u16() : parameters.u8()));
    if (type != capabilities_parameter)
      return notify(Notification::open, 4, "the OPEN has an unknown parameter");
    if (!read_capabilities(value, open))
      return notify(Notification::open, 0, "the OPEN has a malformed capability");
  }
  if (!in.ok() || !in.done() || !parameters.ok())
    return notify(Notification::open, 0, "the OPEN's lengths disagree");
  return open;
}

Bytes encode(MessageType type, ByteView body) {
  const Bytes marker(marker_size, 0xff);
  return Writer().bytes(marker).u16(header_size + body.size()).put(type).bytes(body).take();
}

Bytes encode(const Open& open) {
  Writer offered;
  if (open.speaks_evpn) offered.u8(multiprotocol).u8(4).u16(afi_l2vpn).u16(safi_evpn);
  for (const Family family : open.unicast)
    offered.u8(multiprotocol).u8(4).u16(afi_of(family)).u16(safi_unicast);
  if (open.four_byte_asns) offered.u8(four_byte_asn).u8(4).u32(open.asn);
  offered.u8(route_refresh).u8(0);
  // With no families listed, this only asks the peer to mark its End-of-RIB (RFC 4724 §3).
  offered.u8(graceful_restart).u8(2).u16(0);

  Writer body;
  body.u8(bgp_version).u16(open.asn > UINT16_MAX ? as_trans : open.asn).u16(open.hold_seconds);
  body.put(open.router_id).u8(offered.size() + 2);
  body.u8(capabilities_parameter).u8(offered.size()).bytes(offered);
  return encode(MessageType::open, body);
}

Bytes encode(const Notification& notification) {
  return encode(MessageType::notification,
                Writer().u8(notification.code).u8(notification.subcode).bytes(notification.data));
}

}  // namespace nimbus::evpn
