// A DHCPv6 server for one host (RFC 8415). As with DHCPv4, the config is the lease.
#pragma once

#include "dataplane/gateway/link.h"

namespace nimbus::dataplane::dhcp6 {

enum class Type : uint8_t {
  solicit = 1,
  advertise,
  request,
  confirm,
  renew,
  rebind,
  reply,
  release,
  decline,
  reconfigure,
  information_request,
};

enum Code : uint16_t {
  client_id = 1,
  server_id = 2,
  ia_na = 3,
  ia_address = 5,
  preference = 7,
  status_code = 13,
  rapid_commit = 14,
  user_class = 15,
  vendor_class = 16,
  dns_servers = 23,  // RFC 3646
  domain_list = 24,
  ia_pd = 25,
  boot_file_url = 59,  // RFC 5970
  architecture = 61,
};

enum Status : uint16_t { success = 0, no_addresses = 2, not_on_link = 4, no_prefixes = 6 };

struct Option {
  uint16_t code = 0;
  Bytes value;
};

// A client's IA_NA or IA_PD.
struct Association {
  Code kind{};
  uint32_t id = 0;
  std::vector<Ip> addresses;
};

struct Message {
  Type type{};
  uint32_t transaction = 0;
  std::vector<Option> options;

  static std::optional<Message> parse(ByteView bytes);
  Bytes encode() const;
  const Bytes* find(Code code) const;
  // Nothing if one is malformed.
  std::optional<std::vector<Association>> associations() const;
};

// Returns the UDP payload.
Answer answer(const Link& link, ByteView request_bytes);

}  // namespace nimbus::dataplane::dhcp6
