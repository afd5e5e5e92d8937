#include "api/usage.h"

namespace nimbus::api {

WallTime UsageRecord::Spec::end() const {
  const std::chrono::year_month_day first(std::chrono::floor<std::chrono::days>(month));
  return std::chrono::sys_days(first + std::chrono::months(1));
}

// In whole seconds, so that nothing is lost to rounding.
void UsageRecord::Spec::count_until(WallTime time) {
  const WallTime last = std::min<WallTime>(std::chrono::floor<std::chrono::seconds>(time), end());
  counted_until = std::max(counted_until, month);
  while (counted_until < last) {
    const int64_t hour = (counted_until - month) / 1h;
    const WallTime next = std::min<WallTime>(last, month + (hour + 1) * 1h);
    for (UsageSeries& one : series) {
      if (one.machines == 0) continue;
      one.machine_seconds.resize(size_t(hour) + 1);
      one.machine_seconds.back() += one.machines * ((next - counted_until) / 1s);
    }
    counted_until = next;
  }
}

}  // namespace nimbus::api
