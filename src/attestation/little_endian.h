// Reads what firmware writes: packed little-endian structures.
#pragma once

#include <string_view>

#include "base/error.h"

namespace nimbus::attestation {

class LittleEndian {
 public:
  // `what` names the data in a failure.
  LittleEndian(std::string_view bytes, const char* what) : rest_(bytes), what_(what) {}

  bool is_at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail(ErrorKind::invalid, "{} is cut short", what_);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  LittleEndian& skip(uint64_t count) {
    take(count);
    return *this;
  }

  template <class Number>
  Number read() {
    uint64_t value = 0;
    for (int shift = 0; const char byte : take(sizeof(Number)))
      value |= uint64_t{static_cast<uint8_t>(byte)} << std::exchange(shift, shift + 8);
    return static_cast<Number>(value);
  }

 private:
  std::string_view rest_;
  const char* what_;
};

}  // namespace nimbus::attestation
