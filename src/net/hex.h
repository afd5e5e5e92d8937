// Bytes as text, for frames that travel in JSON.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "net/bytes.h"

namespace nimbus {

struct Hex {
  Bytes bytes;

  static Hex of(ByteView view) { return {{view.begin(), view.end()}}; }

  static Result<Hex> parse(std::string_view text) {
    Hex hex;
    for (size_t at = 0; at < text.size(); at += 2) {
      const auto byte = parse_number<uint8_t>(text.substr(at, 2), 16);
      if (!byte || text.size() % 2 != 0) return error("must be pairs of hexadecimal digits");
      hex.bytes.push_back(*byte);
    }
    return hex;
  }

  std::string text() const {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const uint8_t byte : bytes) text.append({digits[byte >> 4], digits[byte & 15]});
    return text;
  }
};

// Its refusal does not quote the text, which may be a key.
template <size_t Size>
Result<std::array<uint8_t, Size>> hex_array(std::string_view text) {
  const auto hex = Hex::parse(text);
  if (!hex || hex->bytes.size() != Size) return error("must be {} hexadecimal digits", 2 * Size);
  return Reader(hex->bytes).read<std::array<uint8_t, Size>>();
}

}  // namespace nimbus
