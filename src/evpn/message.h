// BGP's framing, and the messages that run a session (RFC 4271 §4).
#pragma once

#include <optional>
#include <set>
#include <string>

#include "net/address.h"

namespace nimbus::evpn {

inline constexpr uint16_t afi_l2vpn = 25;
inline constexpr uint8_t safi_evpn = 70;
inline constexpr uint8_t safi_unicast = 1;

constexpr uint16_t afi_of(Family family) { return family == Family::v4 ? 1 : 2; }
inline std::optional<Family> unicast_family(uint16_t afi, uint8_t safi) {
  if (safi != safi_unicast || afi < 1 || afi > 2) return std::nullopt;
  return afi == 1 ? Family::v4 : Family::v6;
}

enum class MessageType : uint8_t {
  open = 1,
  update = 2,
  notification = 3,
  keepalive = 4,
  route_refresh = 5,
};

// Why a session ends (RFC 4271 §4.5 and §6).
struct Notification {
  enum Code : uint8_t { header = 1, open = 2, update = 3, hold_timer = 4, state = 5, cease = 6 };

  Code code{};
  uint8_t subcode = 0;
  std::string cause;
  Bytes data;
};

template <class T>
using Parsed = tl::expected<T, Notification>;

inline tl::unexpected<Notification> notify(Notification::Code code, uint8_t subcode,
                                           std::string cause, Bytes data = {}) {
  return tl::unexpected(Notification{code, subcode, std::move(cause), std::move(data)});
}

struct Message {
  MessageType type{};
  ByteView body;
};

// Takes one message from the front of `stream`; nothing if it has not all come yet.
Parsed<std::optional<Message>> take_message(ByteView& stream);

struct Open {
  uint32_t asn = 0;
  uint16_t hold_seconds = 0;
  Ip4 router_id;
  bool speaks_evpn = true;
  bool four_byte_asns = true;
  std::set<Family> unicast;
  uint16_t restart_seconds = 0;  // For which its routes are to be kept (RFC 4724 §3).
};

Parsed<Open> parse_open(ByteView body);

Bytes encode(MessageType type, ByteView body = {});
Bytes encode(const Open& open);
Bytes encode(const Notification& notification);

}  // namespace nimbus::evpn
