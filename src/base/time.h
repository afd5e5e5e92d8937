// Clocks. Decisions take the time as an argument; only the shells around them read a clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace nimbus {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;

// A WallTime overflows in 2262, and this leaves room to add any timeout.
inline constexpr WallTime latest_time = std::chrono::sys_days(std::chrono::year(2200) / 1 / 1);

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// RFC 3339 in UTC, as Kubernetes writes Time and MicroTime.
std::string timestamp(WallTime time);
std::string micro_timestamp(WallTime time);
// Nothing for a time before 1970 or after `latest_time`.
std::optional<WallTime> parse_timestamp(const std::string& text);

// Polls until `condition` holds; false if `timeout` runs out first.
bool eventually(const std::function<bool()>& condition, Duration timeout, Duration step = 50ms);

// Doubling delays, jittered so that a fleet does not retry in step.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}

  Duration next();
  // `fraction` is from 0 to 1, and stands for the random part.
  Duration next(double fraction);
  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

}  // namespace nimbus
