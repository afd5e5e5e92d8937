// As much of DNS as it takes to answer for a host's name and address (RFC 1035 §4, RFC 3596).
#pragma once

#include <optional>

#include "net/address.h"

namespace nimbus::dns {

inline constexpr Be16 port{53};

enum class Type : uint16_t { a = 1, ptr = 12, aaaa = 28, any = 255 };
enum class Code : uint8_t { no_error = 0, no_such_name = 3, refused = 5 };

// A standard query for one name on the Internet. Reading it allocates nothing.
class Query {
 public:
  // `message` must outlive it.
  static std::optional<Query> parse(ByteView message);

  // In lower case, with no final dot.
  std::string_view name() const { return {name_.data(), name_size_}; }
  bool asks_for(Type type) const { return type_ == type || type_ == Type::any; }

  Bytes reply(Code code, const std::vector<std::pair<Type, Bytes>>& records = {}) const;

 private:
  ByteView asked_;  // The header and the question.
  std::array<char, 255> name_;
  size_t name_size_ = 0;
  Type type_{};
};

// Whether its labels and its length are ones that DNS can carry.
bool is_name(std::string_view name);
// Uncompressed (RFC 1035 §3.1).
Bytes encode_name(std::string_view name);
// The one that a name under in-addr.arpa or ip6.arpa stands for.
std::optional<Ip> address_named(std::string_view name);

}  // namespace nimbus::dns
