#include "targets.h"

#include <optional>

namespace nimbus::bench {
namespace {

constexpr bool at_most = true;

struct Target {
  std::string_view scenario;
  std::string_view only_case;  // Empty for all.
  std::string_view rival;      // A contender in the same case; none for a plain figure.
  double bound;
  bool is_ceiling = false;
};

constexpr std::array all_targets{
    Target{"lab", "dataplane-resident", "", 150, at_most},
    Target{"lab", "cluster-answers", "", 60, at_most},
    Target{"lab", "dataplane-idle-cpu", "", 5, at_most},
    Target{"fleet", "converge", "tenth", 12, at_most},
    Target{"fleet", "controller-memory", "tenth", 12, at_most},
    Target{"fleet", "controller-memory", "", 300, at_most},
    Target{"fleet", "converge", "release", 1, at_most},
    Target{"fleet", "controller-memory", "release", 1, at_most},
    Target{"fleet", "third-tenant-attachment", "quiet", 2, at_most},
    Target{"fleet", "attachment-99th", "", 1, at_most},
    Target{"fleet", "writes-at-rest", "", 0, at_most},
    Target{"fleet", "takeover", "", 15, at_most},
    Target{"converge", "converge", "release", 1, at_most},
    Target{"tenants", "many-converge-cpu", "tenth", 10, at_most},
    Target{"tenants", "many-cpu-at-rest", "tenth", 10, at_most},
    Target{"tenants", "many-restart-cpu", "tenth", 10, at_most},
    Target{"tenants", "many-memory", "tenth", 10, at_most},
    Target{"tenants", "large-converge-cpu", "tenth", 10, at_most},
    Target{"tenants", "large-cpu-at-rest", "tenth", 10, at_most},
    Target{"tenants", "large-restart-cpu", "tenth", 10, at_most},
    Target{"tenants", "large-memory", "tenth", 10, at_most},
    Target{"tenants", "refuse-size", "", 1, at_most},
    Target{"tenants", "refuse-count", "", 1, at_most},
    Target{"tenants", "refuse-rules", "", 1, at_most},
    Target{"fabric", "tenth-sweeps", "", 5, at_most},
    Target{"lab", "dataplane-crash-pause", "", 0.5, at_most},
    Target{"route", "", "ovs-dpdk", 1.6},
    Target{"route", "", "vpp", 1.35},
    Target{"route", "", "limit", 0.85},
    Target{"firewall", "", "ovs-dpdk", 2.5},
    Target{"firewall", "", "vpp", 1.35},
    Target{"nat", "", "ovs-dpdk", 2.5},
    Target{"nat", "", "vpp", 1.35},
    Target{"route", "", "baseline", 0.97},
    Target{"firewall", "", "baseline", 0.97},
    Target{"peering", "", "one-vpc", 0.9},
    Target{"flow-logs", "connect", "off", 0.9},
    Target{"bandwidth", "", "", 5, at_most},
    Target{"balance", "", "firewall", 0.8},
    Target{"connect", "1000-rules", "ovs-dpdk", 3},
    Target{"connect", "1000-rules", "vpp", 1.5},
    Target{"connect", "10000-rules", "1000-rules", 0.7},
    Target{"esp", "1400-bytes", "limit", 0.85},
    Target{"esp", "1400-bytes-fabric-to-host", "limit", 0.85},
    Target{"churn", "host-to-fabric", "quiet", 0.95},
    Target{"churn", "fabric-to-host", "quiet", 0.95},
    Target{"latency", "", "ovs-dpdk", 1, at_most},
    Target{"tcp", "mtu-9000", "kernel", 1},
    Target{"tcp", "mtu-1500", "kernel", 1.5},
    Target{"offload", "long-flows-to-workers", "", 1, at_most},
    Target{"offload", "rules", "", 500},
    Target{"offload", "connect", "off", 0.95},
    Target{"workers", "", "one-worker", 1},
    Target{"memory", "", "", 256, at_most},
    Target{"recovery", "upgrade-1000-flows", "", 50, at_most},
    Target{"recovery", "upgrade-100000-flows", "", 50, at_most},
    Target{"recovery", "upgrade-1000000-flows", "", 50, at_most},
    Target{"recovery", "crash-1000-flows", "", 250, at_most},
    Target{"recovery", "crash-100000-flows", "", 250, at_most},
    Target{"recovery", "crash-1000000-flows", "", 250, at_most},
};

// Nothing if that rival was not measured.
std::optional<double> median_of_rival(const Target& target, const Measurement& own,
                                      const std::vector<Measurement>& all) {
  if (target.rival.empty()) return 1;
  const auto is_rival = [&](const Measurement& other) {
    return other.name == own.name ? other.contender == target.rival
                                  : other.name == target.rival && other.contender == own.contender;
  };
  const auto rival = std::ranges::find_if(all, is_rival);
  return rival != all.end() ? std::optional(rival->median()) : std::nullopt;
}

}  // namespace

std::vector<Standing> Outcome::standings() const {
  std::vector<Standing> all;
  for (const Target& target : all_targets) {
    for (const Measurement& own : measurements) {
      if (target.scenario != scenario || own.contender != "nimbus" ||
          (!target.only_case.empty() && target.only_case != own.name))
        continue;
      const auto rival = median_of_rival(target, own, measurements);
      if (!rival) continue;
      all.push_back({own.name, target.rival.empty() ? own.unit : "× " + std::string(target.rival),
                     own.median() / *rival, target.bound, target.is_ceiling});
    }
  }
  return all;
}

}  // namespace nimbus::bench
