// A DHCP server for one host (RFC 2131, RFC 2132). The address is a fact of the config, so there
// is no lease to store and a restart cannot lose one.
#pragma once

#include <map>

#include "dataplane/gateway/link.h"

namespace nimbus::dataplane::dhcp4 {

enum class Type : uint8_t { discover = 1, offer, request, decline, ack, nak, release, inform };

enum Option : uint8_t {
  pad = 0,
  subnet_mask = 1,
  router = 3,
  dns_servers = 6,
  interface_mtu = 26,
  requested_address = 50,
  lease_time = 51,
  overload = 52,
  message_type = 53,
  server_id = 54,
  renewal_time = 58,
  rebinding_time = 59,
  vendor_class = 60,
  client_id = 61,
  user_class = 77,
  architecture = 93,       // RFC 4578
  domain_search = 119,     // RFC 3397
  classless_routes = 121,  // RFC 3442
  end = 255,
};

struct Header {
  static constexpr uint8_t from_client = 1;
  static constexpr uint8_t from_server = 2;
  static constexpr uint16_t wants_broadcast = 0x8000;

  uint8_t operation = from_client;
  uint8_t hardware_type = 1;
  uint8_t hardware_size = sizeof(Mac);
  uint8_t hops = 0;
  Be32 transaction;
  Be16 seconds;
  Be16 flags;
  Ip4 client_address;
  Ip4 your_address;
  Ip4 next_server;
  Ip4 relay;
  Mac client_mac;
  std::array<uint8_t, 10> client_mac_padding{};
  std::array<uint8_t, 64> server_name{};
  std::array<uint8_t, 128> boot_file{};
  Be32 cookie{0x63825363};
};
static_assert(sizeof(Header) == 240);

struct Message {
  Header header;
  Type type{};
  std::map<uint8_t, Bytes> options;  // All but the message type.

  static std::optional<Message> parse(ByteView bytes);
  Bytes encode() const;
  std::optional<Ip4> address_in(Option option) const;
};

// Returns a frame.
Answer answer(const Link& link, ByteView request_bytes);

}  // namespace nimbus::dataplane::dhcp4
