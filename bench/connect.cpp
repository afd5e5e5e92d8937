// `connect`: TCP connections that are opened and closed, each judged by the rules.
#include "connect.h"

namespace nimbus::bench {

Script connections_of(const Workload& job) {
  constexpr size_t distinct_connections = 100'000;  // A pair of ports is then used again.
  std::vector<Bytes> frames;
  for (size_t nth = 0; nth < distinct_connections; ++nth)
    std::ranges::move(job.connection(nth), std::back_inserter(frames));
  return Script(frames);
}

Lane connecting_lane(Measurement measurement, const Entrant& entrant, const Workload& job,
                     const Script& script) {
  const FrameCheck check = measurement.contender == "limit"
                               ? is_one_of(script)
                               : is_routed(job, Direction::host_to_fabric);
  const Turn turn(entrant);
  turn.await_ports(script[0]);
  turn.tune([&] { return turn.thousands_of_connections(script, 500ms, check).value; });
  measurement.unit = "k/s";
  return {measurement, [&, check](Duration sample) {
            return Turn(entrant).thousands_of_connections(script, sample, check);
          }};
}

std::vector<Measurement> connect(const Settings& settings) {
  const Workload usual{.rule_count = 1000, .protocol = Protocol::tcp};
  const Workload large{.rule_count = 10'000, .protocol = Protocol::tcp};
  const Script usual_script = connections_of(usual);
  const Script large_script = connections_of(large);
  Race race;
  std::vector<Lane> lanes;
  std::vector routers = race.enter_routers(usual);
  routers.push_back(&race.enter("limit", start_limit));
  for (const Entrant* router : routers)
    lanes.push_back(
        connecting_lane({"1000-rules", router->contender.name}, *router, usual, usual_script));
  const Entrant& with_more = race.enter(
      "nimbus-10000", [&](Contender& contender) { start_nimbus(contender, large.network()); });
  lanes.push_back(connecting_lane({"10000-rules", "nimbus"}, with_more, large, large_script));
  std::vector<Measurement> results;
  run_rounds(std::move(lanes), settings, results);
  return results;
}

}  // namespace nimbus::bench
