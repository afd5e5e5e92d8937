// A clock that jumps to the next timer whenever every task waits, and the one source of chance. So
// a seed decides all that happens.
#pragma once

#include <random>

#include "base/fibers.h"

namespace nimbus::simulation {

class SimulatedTime final : public Fibers {
 public:
  explicit SimulatedTime(uint32_t seed) : random_(seed) {}

  Instant now() const override { return now_; }
  WallTime wall_time() const override { return WallTime(24h * 20'000) + now_.time_since_epoch(); }
  Duration next_delay(Backoff& backoff) override { return backoff.next(below(1000) / 1000.0); }

  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  bool one_in(int chances) { return below(chances) == 0; }
  Duration up_to(Duration longest) { return longest * (1 + below(1000)) / 1000; }

  // Returns false if `timeout` passes first.
  bool await(const std::function<bool()>& condition, Duration timeout, Duration step = 100ms) {
    for (const Instant deadline = now_ + timeout; !condition(); sleep({}, step))
      if (now_ >= deadline) return false;
    return true;
  }

 private:
  void poll(Instant until) override {
    if (until == Instant::max()) throw std::logic_error("every task waits for another");
    now_ = std::max(now_, until);
  }

  Instant now_ = Instant() + 1h;
  std::mt19937 random_;
};

}  // namespace nimbus::simulation
