// Allows `burst` of something at once, and then one in each `interval`.
#pragma once

#include "base/time.h"

namespace nimbus::controller {

class TokenBucket {
 public:
  bool take(Instant now, int burst, Duration interval) {
    const Instant next = std::max(full_at_, now) + interval;
    if (next > now + burst * interval) return false;
    full_at_ = next;
    return true;
  }

  bool is_full(Instant now) const { return full_at_ <= now; }

 private:
  Instant full_at_;
};

}  // namespace nimbus::controller
