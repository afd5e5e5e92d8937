// Which sequence numbers have been seen (RFC 4303 §3.4.3), as a ring of words (RFC 6479).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace nimbus::dataplane {

class ReplayWindow {
 public:
  static constexpr uint64_t size = 4032;

  // One that has seen every number up to this.
  static ReplayWindow above(uint64_t number) {
    ReplayWindow window;
    window.highest_ = number;
    window.words_.fill(~uint64_t{0});
    window.words_[number / 64 % words] >>= 63 - number % 64;
    return window;
  }

  uint64_t highest() const { return highest_; }

  bool is_new(uint64_t number) const {
    if (number > highest_) return true;
    return number > 0 && highest_ - number < size &&
           (words_[number / 64 % words] >> number % 64 & 1) == 0;
  }

  void note(uint64_t number) {
    const uint64_t ahead = number > highest_ ? number / 64 - highest_ / 64 : 0;
    for (uint64_t step = 1; step <= std::min(ahead, words); ++step)
      words_[(highest_ / 64 + step) % words] = 0;
    highest_ = std::max(highest_, number);
    words_[number / 64 % words] |= uint64_t{1} << number % 64;
  }

  // The first number with these low bits that is not below the window (RFC 4303 appendix A2.2).
  uint64_t extend(uint32_t low) const {
    const uint64_t bottom = highest_ - std::min(highest_, size - 1);
    return bottom + static_cast<uint32_t>(low - bottom);
  }

 private:
  static constexpr uint64_t words = size / 64 + 1;

  uint64_t highest_ = 0;
  std::array<uint64_t, words> words_{};
};

}  // namespace nimbus::dataplane
