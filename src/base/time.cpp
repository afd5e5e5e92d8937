#include "base/time.h"

#include <fmt/chrono.h>

#include <random>
#include <thread>
#include <utility>

namespace nimbus {

std::string timestamp(WallTime time) {
  return fmt::format("{:%FT%T}Z", fmt::gmtime(WallClock::to_time_t(time)));
}

std::string micro_timestamp(WallTime time) {
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(WallClock::to_time_t(time)),
                     time.time_since_epoch() % 1s / 1us);
}

std::optional<WallTime> parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  const std::time_t since_epoch = timegm(&parts);
  if (since_epoch < 0 || since_epoch > WallClock::to_time_t(latest_time)) return std::nullopt;
  WallTime time = WallClock::from_time_t(since_epoch);
  if (*rest != '.') return time;
  for (WallClock::duration place = 100ms; *++rest >= '0' && *rest <= '9'; place /= 10)
    time += (*rest - '0') * place;
  return time;
}

bool eventually(const std::function<bool()>& condition, Duration timeout, Duration step) {
  const Instant deadline = Clock::now() + timeout;
  while (!condition()) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(step);
  }
  return true;
}

Duration Backoff::next() {
  thread_local std::minstd_rand random{std::random_device{}()};
  return next(std::uniform_real_distribution()(random));
}

Duration Backoff::next(double fraction) {
  const Duration ceiling = std::exchange(next_, std::min(next_ * 2, longest_));
  return std::chrono::duration_cast<Duration>(ceiling * (1 + fraction) / 2);
}

}  // namespace nimbus
