// Bytes on the wire: big-endian fields, a reader that cannot overrun, and a writer.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

namespace nimbus {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

// Has no alignment, so headers made of these have no padding and may lie anywhere in a buffer.
template <class T>
class BigEndian {
 public:
  constexpr BigEndian() = default;
  constexpr explicit BigEndian(T value) : bytes_(std::bit_cast<Raw>(swapped(value))) {}

  constexpr T value() const { return swapped(std::bit_cast<T>(bytes_)); }
  constexpr bool operator==(const BigEndian& other) const {
    return std::bit_cast<T>(bytes_) == std::bit_cast<T>(other.bytes_);
  }

 private:
  using Raw = std::array<uint8_t, sizeof(T)>;

  static constexpr T swapped(T value) {
    static_assert(std::endian::native == std::endian::little);
    if constexpr (sizeof(T) == 2) return __builtin_bswap16(value);
    if constexpr (sizeof(T) == 4) return __builtin_bswap32(value);
    if constexpr (sizeof(T) == 8) return __builtin_bswap64(value);
  }

  Raw bytes_{};
};

using Be16 = BigEndian<uint16_t>;
using Be32 = BigEndian<uint32_t>;
using Be64 = BigEndian<uint64_t>;

// For lengths that the caller has bounded.
constexpr Be16 be16(size_t value) { return Be16(static_cast<uint16_t>(value)); }

template <class T>
concept Wire = alignof(T) == 1 && std::is_trivially_copyable_v<T>;

template <Wire T>
ByteView bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// Past the end it yields zeros and stops being ok(), so a parser checks once, after its reads.
class Reader {
 public:
  explicit Reader(ByteView bytes) : rest_(bytes) {}

  ByteView take(size_t count) {
    if (count > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const ByteView taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <Wire T>
  T read() {
    T value{};
    if (const ByteView raw = take(sizeof value); !raw.empty())
      std::memcpy(&value, raw.data(), sizeof value);
    return value;
  }

  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<Be16>().value(); }
  uint32_t u32() { return read<Be32>().value(); }
  uint32_t u24() {
    const uint32_t high = u8();
    return high << 16 | u16();
  }

  ByteView rest() const { return rest_; }
  bool done() const { return rest_.empty(); }
  bool ok() const { return ok_; }

 private:
  ByteView rest_;
  bool ok_ = true;
};

class Writer {
 public:
  Writer& bytes(ByteView more) {
    for (const uint8_t byte : more) written_.push_back(byte);
    return *this;
  }

  template <Wire T>
  Writer& put(const T& value) {
    return bytes(bytes_of(value));
  }

  Writer& u8(size_t value) { return put(static_cast<uint8_t>(value)); }
  Writer& u16(size_t value) { return put(be16(value)); }
  Writer& u24(uint32_t value) { return u8(value >> 16).u16(value); }
  Writer& u32(uint32_t value) { return put(Be32(value)); }
  Writer& zeros(size_t count) {
    written_.resize(written_.size() + count);
    return *this;
  }

  size_t size() const { return written_.size(); }
  Bytes take() { return std::move(written_); }
  operator ByteView() const { return written_; }

 private:
  Bytes written_;
};

}  // namespace nimbus
