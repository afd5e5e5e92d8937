// Spaces out a chore, so that however often it is wanted it takes a small share of a core. A
// worker may be sharing that core.
#pragma once

#include <algorithm>
#include <ctime>

#include "base/time.h"

namespace nimbus::dataplane {

class Pace {
 public:
  Pace(Duration shortest_rest, Duration longest_rest)
      : shortest_rest_(shortest_rest), longest_rest_(longest_rest) {}

  Instant due() const { return due_; }

  template <class Chore>
  void run(Chore chore) {
    constexpr int rest_for_work = 200;
    const Duration before = time_on_cpu();
    chore();
    due_ = Clock::now() +
           std::clamp((time_on_cpu() - before) * rest_for_work, shortest_rest_, longest_rest_);
  }

 private:
  static Duration time_on_cpu() {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }

  Duration shortest_rest_;
  Duration longest_rest_;
  Instant due_;
};

}  // namespace nimbus::dataplane
