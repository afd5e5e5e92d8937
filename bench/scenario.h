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
  size_t max_flows = 1'000'000;
  int max_dpus = 1000;
  int max_tenants = 100;
  std::string release_controller;  // The program that `fleet` measures beside ours, if any.
  std::string baseline_dataplane;  // Likewise for `route`, `firewall` and `nat`.

  size_t flows(size_t wanted) const { return std::min(wanted, max_flows); }
};

struct Rate {
  double value = 0;
  double generator_bound = 0;  // The share of the time in which the contender waited for packets.
};

struct Measurement {
  std::string name;
  std::string contender;
  std::string unit;
  std::vector<double> rounds;
  double generator_bound_rounds = 0;

  void add(Rate rate) {
    rounds.push_back(rate.value);
    generator_bound_rounds += rate.generator_bound;
  }
  bool is_generator_bound() const {
    return 2 * generator_bound_rounds > static_cast<double>(rounds.size());
  }
  double median() const {
    std::vector<double> sorted = rounds;
    std::ranges::sort(sorted);
    return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
  }
};

std::vector<Measurement> route(const Settings& settings);
std::vector<Measurement> firewall(const Settings& settings);
std::vector<Measurement> nat(const Settings& settings);
std::vector<Measurement> balance(const Settings& settings);
std::vector<Measurement> peering(const Settings& settings);
std::vector<Measurement> bandwidth(const Settings& settings);
std::vector<Measurement> flow_logs(const Settings& settings);
std::vector<Measurement> connect(const Settings& settings);
std::vector<Measurement> churn(const Settings& settings);
std::vector<Measurement> latency(const Settings& settings);
std::vector<Measurement> esp(const Settings& settings);
std::vector<Measurement> tcp(const Settings& settings);
std::vector<Measurement> offload(const Settings& settings);
std::vector<Measurement> workers(const Settings& settings);
std::vector<Measurement> memory(const Settings& settings);
std::vector<Measurement> fleet(const Settings& settings);
std::vector<Measurement> converge(const Settings& settings);
std::vector<Measurement> tenants(const Settings& settings);
std::vector<Measurement> fabric(const Settings& settings);
std::vector<Measurement> recovery(const Settings& settings);
std::vector<Measurement> evpn_table(const Settings& settings);
std::vector<Measurement> lab_timings(const Settings& settings);

}  // namespace nimbus::bench
