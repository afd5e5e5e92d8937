// `latency`: the job of `firewall` at half of the rate that OVS can do, with each packet timed.
#include "race.h"

namespace nimbus::bench {

std::vector<Measurement> latency(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = 1000};
  std::vector routers = race.enter_routers(job);
  const Script requests(job.frames(settings.flows(100'000)));
  std::vector<Script> replies;
  for (const Entrant* router : routers) replies.push_back(Turn(*router).establish(job, requests));
  routers.push_back(&race.enter("limit", start_limit));  // Its delays are the machine's own.
  replies.push_back(replies.front());
  Turn(*routers.back()).await_ports(requests[0]);

  std::vector<Measurement> results;
  for (const Direction direction : {Direction::host_to_fabric, Direction::fabric_to_host}) {
    const auto script = [&](size_t nth) -> const Script& {
      return direction == Direction::host_to_fabric ? requests : replies.at(nth);
    };
    Turn(*routers[1]).tune(direction, script(1));
    const double top_rate = 1e6 * Turn(*routers[1])
                                      .millions_per_second(direction, script(1), settings.sample,
                                                           is_routed(job, direction))
                                      .value;
    const size_t first = results.size();
    for (const char* share : {"median", "99th"})
      for (const Entrant* router : routers)
        results.push_back(
            {fmt::format("{}-{}", name(direction), share), router->contender.name, "us"});
    for (int round = 0; round < settings.rounds; ++round) {
      std::vector<std::vector<double>> delays(routers.size());
      for (int64_t turn = 0; turn < slices_in(settings.sample); ++turn)
        for (size_t nth = 0; nth < routers.size(); ++nth)
          std::ranges::copy(Turn(*routers.at(nth))
                                .delays(direction, script(nth), top_rate / 2,
                                        settings.sample / slices_in(settings.sample)),
                            std::back_inserter(delays.at(nth)));
      for (size_t nth = 0; std::vector<double>& own : delays) {
        std::ranges::sort(own);
        results[first + nth].rounds.push_back(own[own.size() / 2]);
        results[first + routers.size() + nth++].rounds.push_back(own[own.size() * 99 / 100]);
      }
    }
  }
  return results;
}

}  // namespace nimbus::bench
