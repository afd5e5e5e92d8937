// `connect`: TCP connections that are opened and closed, each judged by the rules.
#include "race.h"

namespace nimbus::bench {
namespace {

// A pair of ports is used again after this many others.
constexpr size_t distinct_connections = 100'000;

Script connections_of(const Workload& job) {
  std::vector<Bytes> frames;
  for (size_t nth = 0; nth < distinct_connections; ++nth)
    std::ranges::move(job.connection(nth), std::back_inserter(frames));
  return Script(frames);
}

}  // namespace

std::vector<Measurement> connect(const Settings& settings) {
  const Workload usual{.rule_count = 1000, .protocol = Protocol::tcp};
  const Workload large{.rule_count = 10'000, .protocol = Protocol::tcp};
  const Script usual_script = connections_of(usual);
  const Script large_script = connections_of(large);
  Race race;
  const auto [nimbus, ovs] = race.enter_both(usual);
  const Entrant& with_more = race.enter(
      "nimbus-10000", [&](Contender& contender) { start_nimbus(contender, large.network()); });

  const auto lane = [](const Entrant& entrant, const char* contender, const Workload& job,
                       const Script& script) {
    const Turn turn(entrant);
    turn.await_ports(script[0]);
    turn.tune([&] { return turn.thousands_of_connections(job, script, 500ms).value; });
    return Lane{{fmt::format("{}-rules", job.rule_count), contender, "k/s"}, [&](Duration sample) {
                  return Turn(entrant).thousands_of_connections(job, script, sample);
                }};
  };
  std::vector<Measurement> results;
  run_rounds(
      {lane(*nimbus, "nimbus", usual, usual_script), lane(*ovs, "ovs-dpdk", usual, usual_script),
       lane(with_more, "nimbus", large, large_script)},
      settings, results);
  return results;
}

}  // namespace nimbus::bench
