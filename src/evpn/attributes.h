// An UPDATE's path attributes, for any address family (RFC 4271 §4.3, RFC 7606).
#pragma once

#include <map>

#include "evpn/message.h"

namespace nimbus::evpn {

enum AttributeType : uint8_t {
  origin = 1,
  as_path = 2,
  next_hop = 3,
  multi_exit_discriminator = 4,
  local_preference = 5,
  communities = 8,
  originator_id = 9,
  cluster_list = 10,
  mp_reach = 14,
  mp_unreach = 15,
  extended_communities = 16,
};

inline constexpr uint8_t optional = 0x80;
inline constexpr uint8_t transitive = 0x40;
inline constexpr uint8_t long_length = 0x10;

struct Attribute {
  uint8_t flags = 0;
  ByteView value;
};
using Attributes = std::map<uint8_t, Attribute>;

// An error that spoils only this UPDATE's routes is left in `error`.
Parsed<Attributes> split_attributes(Reader in, std::string& error);
// Why the routes are to be taken as withdrawn; empty if they are sound.
std::string find_error(const Attributes& attributes, bool announces);

Bytes attribute(uint8_t flags, AttributeType type, ByteView value);
// `routes` are those of IPv4 unicast.
Bytes update_with(ByteView attributes, ByteView routes = {});

}  // namespace nimbus::evpn
