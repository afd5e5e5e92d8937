// `route`: 64-byte UDP through a source check, 10,000 routes and VXLAN, on one core.
#include "race.h"

namespace nimbus::bench {

std::vector<Measurement> route(const Settings& settings) {
  Race race("route");
  const std::array entrants{
      &race.enter("nimbus", [](Contender& nimbus) { start_nimbus(nimbus, Workload::network()); }),
      &race.enter("ovs-dpdk", start_ovs), &race.enter("limit", start_limit)};

  std::vector<Measurement> results;
  for (const auto& [name, direction] : {std::pair("host-to-fabric", Direction::host_to_fabric),
                                        std::pair("fabric-to-host", Direction::fabric_to_host)}) {
    const auto frames = Workload::frames(direction);
    const Race::Check is_routed = std::bind(Workload::fault_in, std::placeholders::_1, direction);
    const size_t first = results.size();
    for (const Entrant* entrant : entrants)
      results.push_back({name, entrant->contender.name, "Mpps"});
    for (int round = 0; round < settings.rounds; ++round)
      for (size_t nth = first; const Entrant* entrant : entrants)
        results[nth++].rounds.push_back(
            Race::millions_per_second(*entrant, direction, frames, settings,
                                      entrant == entrants.back() ? is_one_of(frames) : is_routed));
  }
  return results;
}

}  // namespace nimbus::bench
