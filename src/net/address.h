// Addresses. Mac, Ip4 and Ip6 are laid out as on the wire; Ip and Prefix hold either family.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "net/bytes.h"

namespace nimbus {

__extension__ using Uint128 = unsigned __int128;

template <size_t Size>
bool same_bytes(const std::array<uint8_t, Size>& a, const std::array<uint8_t, Size>& b) {
  return std::memcmp(a.data(), b.data(), Size) == 0;
}

struct Mac {
  std::array<uint8_t, 6> bytes{};

  static Result<Mac> parse(std::string_view text);
  std::string text() const;
  bool is_group() const { return (bytes[0] & 1) != 0; }
  bool is_unicast() const { return !is_group() && *this != Mac{}; }
  bool operator==(const Mac& other) const { return same_bytes(bytes, other.bytes); }
  auto operator<=>(const Mac&) const = default;
};

inline constexpr Mac broadcast_mac{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

struct Ip4 {
  std::array<uint8_t, 4> bytes{};

  static Result<Ip4> parse(std::string_view text);
  static Ip4 from_number(uint32_t number) { return std::bit_cast<Ip4>(Be32(number)); }
  uint32_t number() const { return std::bit_cast<Be32>(bytes).value(); }
  std::string text() const;
  bool is_multicast_or_broadcast() const {
    return bytes[0] >= 224 && (bytes[0] < 240 || !~number());
  }
  bool operator==(const Ip4& other) const { return same_bytes(bytes, other.bytes); }
  auto operator<=>(const Ip4& other) const { return number() <=> other.number(); }
};

inline constexpr Ip4 broadcast_ip4{{0xff, 0xff, 0xff, 0xff}};

struct Ip6 {
  std::array<uint8_t, 16> bytes{};

  bool is_multicast() const { return bytes[0] == 0xff; }
  bool is_link_local() const { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }
  bool operator==(const Ip6& other) const { return same_bytes(bytes, other.bytes); }
};

enum class Family : uint8_t { v4, v6 };

constexpr unsigned bits_in(Family family) { return family == Family::v4 ? 32 : 128; }

class Ip {
 public:
  Ip() = default;
  Ip(Family family, Uint128 number) : family_(family), number_(number) {}
  Ip(Ip4 address) : number_(address.number()) {}
  Ip(const Ip6& address) : family_(Family::v6) {
    const auto halves = std::bit_cast<std::array<Be64, 2>>(address);
    number_ = Uint128{halves[0].value()} << 64 | halves[1].value();
  }

  static Result<Ip> parse(std::string_view text);
  std::string text() const;

  Family family() const { return family_; }
  bool is_v4() const { return family_ == Family::v4; }
  Uint128 number() const { return number_; }
  Ip4 v4() const { return Ip4::from_number(static_cast<uint32_t>(number_)); }
  Ip6 v6() const;
  Bytes bytes() const;

  Ip operator+(Uint128 offset) const { return {family_, number_ + offset}; }
  auto operator<=>(const Ip&) const = default;

 private:
  Family family_ = Family::v4;
  Uint128 number_ = 0;
};

// A CIDR block. Its host bits are always zero.
class Prefix {
 public:
  Prefix() = default;
  // The block of that length around `address`.
  Prefix(const Ip& address, unsigned length);
  static Prefix host(const Ip& address) { return {address, bits_in(address.family())}; }

  // Refuses host bits, which are nearly always a slip.
  static Result<Prefix> parse(std::string_view text);
  std::string text() const;

  const Ip& first() const { return first_; }
  Ip last() const { return first_ + host_mask(); }
  unsigned length() const { return length_; }
  Family family() const { return first_.family(); }
  bool is_v4() const { return first_.is_v4(); }
  unsigned host_bits() const { return bits_in(family()) - length_; }

  // The leading bytes that the length covers, as DHCP and router advertisements carry them.
  Bytes significant_bytes() const;

  bool contains(const Ip& address) const {
    return address.family() == family() && (address.number() & ~host_mask()) == first_.number();
  }
  bool contains(const Prefix& other) const {
    return other.length_ >= length_ && contains(other.first_);
  }
  bool overlaps(const Prefix& other) const { return contains(other) || other.contains(*this); }
  auto operator<=>(const Prefix&) const = default;

 private:
  Uint128 host_mask() const { return host_bits() == 0 ? 0 : ~Uint128{0} >> (128 - host_bits()); }

  Ip first_;
  unsigned length_ = 0;
};

inline bool any_contains(std::span<const Prefix> blocks, const Prefix& prefix) {
  return std::ranges::any_of(blocks, [&](const Prefix& block) { return block.contains(prefix); });
}

// A VXLAN network identifier (RFC 7348 §5).
enum class Vni : uint32_t {};
inline constexpr uint32_t largest_vni = (1U << 24) - 1;
constexpr uint32_t number(Vni vni) { return static_cast<uint32_t>(vni); }

// The address in `prefix` whose interface identifier comes from `mac` (RFC 4291 appendix A).
Ip eui64_address(const Prefix& prefix, Mac mac);

// Such as an address, which is read from its text and formatted as that.
template <class T>
concept WrittenAsText = requires(const T& value) { T::parse(value.text()); };

}  // namespace nimbus

template <nimbus::WrittenAsText T>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& address, format_context& context) const {
    // Not format_to: clang and Debian's libfmt disagree on the name of what that calls.
    const std::string text = address.text();
    return std::copy(text.begin(), text.end(), context.out());
  }
};
