#include "net/address.h"

#include <arpa/inet.h>

#include "base/text.h"

namespace nimbus {

Result<Mac> Mac::parse(std::string_view text) {
  const auto parts = split(text, text.find('-') == std::string_view::npos ? ':' : '-');
  Mac mac;
  for (size_t i = 0; i < mac.bytes.size(); ++i) {
    const bool shaped = parts.size() == mac.bytes.size() && parts[i].size() == 2;
    const auto byte = shaped ? parse_number<uint8_t>(parts[i], 16) : std::nullopt;
    if (!byte) return error("'{}' is not a MAC address such as 02:00:00:00:00:01", text);
    mac.bytes[i] = *byte;
  }
  return mac;
}

std::string Mac::text() const {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", bytes[0], bytes[1], bytes[2],
                     bytes[3], bytes[4], bytes[5]);
}

Result<Ip4> Ip4::parse(std::string_view text) {
  const auto address = Ip::parse(text);
  if (!address || !address->is_v4()) return error("'{}' is not an IPv4 address", text);
  return address->v4();
}

std::string Ip4::text() const {
  return fmt::format("{}.{}.{}.{}", bytes[0], bytes[1], bytes[2], bytes[3]);
}

Result<Ip> Ip::parse(std::string_view text) {
  if (is_word(text, ".:")) {
    const std::string terminated(text);
    if (Ip4 v4; inet_pton(AF_INET, terminated.c_str(), &v4) == 1) return Ip(v4);
    if (Ip6 v6; inet_pton(AF_INET6, terminated.c_str(), &v6) == 1) return Ip(v6);
  }
  return error("'{}' is not an IP address", text);
}

std::string Ip::text() const {
  if (is_v4()) return v4().text();
  std::array<char, INET6_ADDRSTRLEN> text{};
  const Ip6 address = v6();
  return inet_ntop(AF_INET6, &address, text.data(), text.size());
}

Ip6 Ip::v6() const {
  return std::bit_cast<Ip6>(
      std::array{Be64(static_cast<uint64_t>(number_ >> 64)), Be64(static_cast<uint64_t>(number_))});
}

Bytes Ip::bytes() const { return is_v4() ? Writer().put(v4()).take() : Writer().put(v6()).take(); }

Prefix::Prefix(const Ip& address, unsigned length) : first_(address), length_(length) {
  first_ = Ip(address.family(), address.number() & ~host_mask());
}

Result<Prefix> Prefix::parse(std::string_view text) {
  const auto parts = split(text, '/');
  const auto address = Ip::parse(parts.front());
  const auto length = parse_number<unsigned>(parts.back());
  if (parts.size() != 2 || !address || !length || *length > bits_in(address->family()))
    return error("'{}' is not a prefix such as 10.0.0.0/24 or fd00::/64", text);
  const Prefix prefix(*address, *length);
  if (prefix.first() != *address) return error("{} has host bits set; write {}", text, prefix);
  return prefix;
}

std::string Prefix::text() const { return fmt::format("{}/{}", first_, length_); }

Bytes Prefix::significant_bytes() const {
  Bytes bytes = first_.bytes();
  bytes.resize((length_ + 7) / 8);
  return bytes;
}

Ip eui64_address(const Prefix& prefix, Mac mac) {
  const auto& m = mac.bytes;
  const std::array<uint8_t, 8> identifier{
      static_cast<uint8_t>(m[0] ^ 2), m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]};
  return prefix.first() + std::bit_cast<Be64>(identifier).value();
}

}  // namespace nimbus
