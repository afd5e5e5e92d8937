// InfiniBand's identifiers (InfiniBand Architecture Specification, volume 1, §4.1 and §10.9).
#pragma once

#include <cstdint>

#include "base/error.h"
#include "net/address.h"

namespace nimbus::api {

// Of an adapter's port, or of a switch. Zero is none.
struct Guid {
  uint64_t value = 0;

  // Sixteen hexadecimal digits, with or without "0x" and colons.
  static Result<Guid> parse(std::string_view text);
  std::string text() const { return fmt::format("0x{:016x}", value); }
  explicit operator bool() const { return value != 0; }
  auto operator<=>(const Guid&) const = default;
};

// A partition key. In a port's table, its top bit marks a full member. Two limited members cannot
// talk to each other.
struct PKey {
  static constexpr uint16_t full_bit = 0x8000;

  uint16_t value = 0;

  static Result<PKey> parse(std::string_view text);
  std::string text() const { return fmt::format("0x{:04x}", value); }
  constexpr PKey base() const { return {uint16_t(value & ~full_bit)}; }
  constexpr PKey full() const { return {uint16_t(value | full_bit)}; }
  bool is_full() const { return *this == full(); }
  auto operator<=>(const PKey&) const = default;
};

// Every port is in it, to reach the subnet manager.
inline constexpr PKey default_pkey{0x7fff};

}  // namespace nimbus::api
