// What a daemon says about itself at one moment.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/time.h"

namespace nimbus::metrics {

using Labels = std::map<std::string, std::string>;

struct Observation {
  struct Metric {
    std::string help;
    std::map<Labels, double> values;
  };

  std::map<std::string, Metric> metrics;  // One whose name ends in "_total" is a counter.
  std::string unready;                    // Why it is not doing its job, if it is not.

  // Adds to the value that has these labels.
  template <class Number>
  void add(const std::string& name, const char* help, const Labels& labels, Number value) {
    Metric& metric = metrics[name];
    metric.help = help;
    metric.values[labels] += static_cast<double>(value);
  }
};

// Carries the latest Observation from a daemon's loop to its server's thread.
class LatestObservation {
 public:
  void post(Observation observation) {
    const std::scoped_lock lock(mutex_);
    latest_ = std::move(observation);
    posted_ = Clock::now();
  }

  Observation read() const {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() > posted_ + 2min) fail("its loop has not come round for two minutes");
    return latest_;
  }

 private:
  mutable std::mutex mutex_;
  Observation latest_{.unready = "it is starting"};
  Instant posted_ = Clock::now();
};

}  // namespace nimbus::metrics
