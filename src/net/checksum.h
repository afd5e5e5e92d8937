// The Internet checksum (RFC 1071). Its sum is the same in either byte order, so nothing is
// swapped.
#pragma once

#include "net/headers.h"

namespace nimbus {

class Checksum {
 public:
  // Only the last part added may have an odd size.
  Checksum& add(ByteView bytes) {
    size_t at = 0;
    for (uint32_t word = 0; at + sizeof word <= bytes.size(); at += sizeof word) {
      std::memcpy(&word, &bytes[at], sizeof word);
      sum_ += word;
    }
    for (unsigned shift = 0; at < bytes.size(); ++at, shift += 8)
      sum_ += uint32_t{bytes[at]} << shift;
    return *this;
  }

  // The same, in vector registers: the compiler makes SSE2, AVX2 or NEON of it.
  Checksum& add_long(ByteView bytes) {
    using Lanes [[gnu::vector_size(16)]] = uint64_t;
    std::array<Lanes, 4> lows{};
    std::array<Lanes, 4> highs{};
    for (; bytes.size() >= sizeof lows; bytes = bytes.subspan(sizeof lows)) {
#pragma GCC unroll 4
      for (size_t nth = 0; nth < lows.size(); ++nth) {
        Lanes words;
        std::memcpy(&words, &bytes[nth * sizeof words], sizeof words);
        lows[nth] += words & UINT32_MAX;
        highs[nth] += words >> 32;
      }
    }
    for (size_t nth = 0; nth < lows.size(); ++nth)
      sum_ += lows[nth][0] + lows[nth][1] + highs[nth][0] + highs[nth][1];
    return add(bytes);
  }

  // A field of two or four bytes, which stays in a register.
  template <Wire Field>
  Checksum& add_field(Field field) {
    sum_ += std::bit_cast<WordFor<Field>>(field);
    return *this;
  }

  template <Wire Field>
  Checksum& remove_field(Field field) {
    sum_ += static_cast<WordFor<Field>>(~std::bit_cast<WordFor<Field>>(field));
    return *this;
  }

  // The pseudo-header of RFC 768 and RFC 8200 §8.1.
  Checksum& add_pseudo_header(const Ip& source, const Ip& destination, Protocol protocol,
                              size_t length) {
    add(source.bytes()).add(destination.bytes());
    return add(bytes_of(be16(static_cast<size_t>(protocol)))).add(bytes_of(be16(length)));
  }

  Be16 value() const {
    // Adding the halves the other way round leaves their sum on top, with its carry added in.
    const auto folded = static_cast<uint32_t>((sum_ + std::rotl(sum_, 32)) >> 32);
    return std::bit_cast<Be16>(static_cast<uint16_t>(~(folded + std::rotl(folded, 16)) >> 16));
  }

  // Whether what was added, its checksum field included, is intact.
  bool verifies() const { return value() == Be16(); }

 private:
  template <class Field>
  using WordFor = std::conditional_t<sizeof(Field) == 2, uint16_t, uint32_t>;

  uint64_t sum_ = 0;
};

inline ByteView with_options(const Ip4Header& header) {
  return {reinterpret_cast<const uint8_t*>(&header), header.length()};
}

inline void set_checksum(Ip4Header& header) {
  header.checksum = Be16();
  header.checksum = Checksum().add(with_options(header)).value();
}

// What `checksum` becomes when `before` is replaced by `after` (RFC 1624 §3, equation 3).
template <Wire Field>
Be16 adjusted(Be16 checksum, Field before, Field after) {
  return Checksum().remove_field(checksum).remove_field(before).add_field(after).value();
}

// In UDP, zero would mean that there is no checksum.
inline Be16 never_zero(Be16 checksum) { return checksum == Be16() ? Be16(0xffff) : checksum; }

// Updates the checksum without summing the header again (RFC 1624 §3, equation 3).
inline void decrement_ttl(Ip4Header& header) {
  --header.ttl;
  const uint32_t sum = (header.checksum.value() ^ 0xffffU) + 0xfeffU;
  header.checksum = be16(~(sum + (sum >> 16)));
}

}  // namespace nimbus
