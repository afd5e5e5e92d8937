#include "dpu_operator/nat_demand.h"

namespace nimbus::dpu_operator {

std::map<std::string, std::string> NatDemand::observe(const Field& status, Instant now) {
  std::map<std::string, std::string> demand;
  const auto before = std::exchange(quiet_since_, {});
  for (const Field& port : status["ports"].items()) {
    const Field nat = port["nat"];
    if (!nat) continue;
    const std::string name = port["name"].text();
    size_t used = 0;
    for (const auto& [protocol, count] : nat["inUse"].members())
      used = std::max(used, count.as<size_t>());
    const auto extra = nat["extra"].items();
    const auto all = nat["size"].as<size_t>();
    const size_t without_last = all - (extra.empty() ? 0 : extra.back()["size"].as<size_t>());
    const size_t open = nat["draining"].value_or(false) ? without_last : all;

    // Early, so that the next block is there before ports have to be shared.
    if (nat["exhausted"].value_or(false) || 4 * used >= 3 * open) {
      demand[name] = api::nat_demand::more;
    } else if (!extra.empty() && extra.back()["inUse"].as<size_t>() == 0 &&
               2 * used <= without_last) {
      quiet_since_[name] = before.contains(name) ? before.at(name) : now;
      if (now >= quiet_since_[name] + quiet_period) demand[name] = api::nat_demand::fewer;
    }
  }
  return demand;
}

}  // namespace nimbus::dpu_operator
