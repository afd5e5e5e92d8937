// What an ESP packet says of the key that it is under.
#pragma once

#include <cstdint>

namespace nimbus::dataplane {

// A derived key's SPI is a set bit, then its lane, then its epoch. Static keys have the rest.
struct Spi {
  static constexpr unsigned max_lanes = 64;
  static constexpr uint32_t epochs = 1U << 25;

  uint32_t value = 0;

  static Spi of(uint32_t epoch, unsigned lane) { return {1U << 31 | lane * epochs | epoch}; }
  bool is_derived() const { return value >> 31 != 0; }
  unsigned lane() const { return is_derived() ? value / epochs % max_lanes : 0; }
  uint32_t epoch() const { return value % epochs; }
};

// Epochs wrap, but one key pair uses less than half of them.
inline bool is_before(uint32_t epoch, uint32_t other) {
  return (epoch - other) % Spi::epochs >= Spi::epochs / 2;
}

}  // namespace nimbus::dataplane
