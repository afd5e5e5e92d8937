// A scenario is a function from settings to measurements. docs/performance.md gives the methods.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/time.h"

namespace nimbus::bench {

struct Settings {
  int rounds = 5;
  Duration sample = 2s;
};

struct Measurement {
  std::string name;
  std::string contender;
  std::string unit;
  std::vector<double> rounds;

  double median() const {
    std::vector<double> sorted = rounds;
    std::ranges::sort(sorted);
    return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
  }
};

std::vector<Measurement> route(const Settings& settings);
std::vector<Measurement> esp(const Settings& settings);
std::vector<Measurement> lab_timings(const Settings& settings);

}  // namespace nimbus::bench
