#include "base/time.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <random>
#include <thread>
#include <utility>

namespace nimbus {
namespace {

constexpr const char* date_and_time = "%Y-%m-%dT%H:%M:%S";

std::string whole_seconds(WallTime time) {
  const std::time_t since_epoch = WallClock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&since_epoch, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), date_and_time, &parts)};
}

}  // namespace

std::string timestamp(WallTime time) { return whole_seconds(time) + "Z"; }

std::string micro_timestamp(WallTime time) {
  return fmt::format("{}.{:06}Z", whole_seconds(time), time.time_since_epoch() % 1s / 1us);
}

std::optional<WallTime> parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), date_and_time, &parts);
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
