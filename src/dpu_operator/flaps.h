// Tells a link that flaps from one that went down once. It goes by the kernel's count of carrier
// losses, so it misses none that came and went between two looks.
#pragma once

#include <deque>

#include "base/time.h"

namespace nimbus::dpu_operator {

class FlapDetector {
 public:
  static constexpr size_t losses_in_a_flap = 3;

  // One that was flapping before the operator restarted must still be quiet for a whole window.
  FlapDetector(Duration window, bool was_flapping, Instant now)
      : window_(window), flapping_until_(was_flapping ? now + window : Instant()) {}

  // True from that many losses within the window, until a window has passed with none.
  bool is_flapping(uint64_t losses_so_far, Instant now) {
    const uint64_t before = std::min(counted_.value_or(losses_so_far), losses_so_far);
    counted_ = losses_so_far;
    losses_.insert(losses_.end(), std::min<uint64_t>(losses_so_far - before, losses_in_a_flap),
                   now);
    while (losses_.size() > losses_in_a_flap ||
           (!losses_.empty() && now >= losses_.front() + window_))
      losses_.pop_front();
    if (losses_so_far > before && (losses_.size() == losses_in_a_flap || now < flapping_until_))
      flapping_until_ = now + window_;
    return now < flapping_until_;
  }

 private:
  Duration window_;
  Instant flapping_until_;
  std::optional<uint64_t> counted_;
  std::deque<Instant> losses_;
};

}  // namespace nimbus::dpu_operator
