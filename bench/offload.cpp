// `offload`: what the workers are spared, and what making rules costs. The switch is the lab's
// model, so this says nothing of a card's speed.
#include <thread>

#include "base/json.h"
#include "config/control.h"
#include "connect.h"
#include "race.h"

namespace nimbus::bench {
namespace {

constexpr size_t long_flows = 64;

const Entrant& enter_offloading(Race& race, const char* name, const Workload& job,
                                const char* model) {
  return race.enter(name, [&](Contender& one) { start_nimbus(one, job.network(), model); });
}

Field status_of(const Entrant& entrant) {
  return config::DataplaneClient(entrant.contender.path("control")).status();
}

uint64_t total_of(const Field& status, const char* counter) {
  uint64_t total = 0;
  for (const Field& port : status["ports"].items()) total += port[counter].as<uint64_t>();
  return total;
}

// From each flow's first packet on.
double percent_to_workers(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = 1000};
  const Entrant& nimbus = enter_offloading(race, "nimbus", job, "uplinks=1");
  const Turn turn(nimbus);
  const Script requests(job.frames(long_flows));
  const Script replies = turn.establish(job, requests);
  for (const Direction direction : {Direction::host_to_fabric, Direction::fabric_to_host})
    turn.millions_per_second(direction, direction == Direction::host_to_fabric ? requests : replies,
                             2 * settings.sample, is_routed(job, direction));
  std::this_thread::sleep_for(3s);  // The switch's counters come late.
  const Field status = status_of(nimbus);
  return 100 - 100 * static_cast<double>(total_of(status, "offloaded")) /
                   static_cast<double>(total_of(status, "received"));
}

// A capture takes a port's rules away. After it, each flow's next packet makes one again.
Measurement rules_a_second(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = 1000};
  const Entrant& nimbus = enter_offloading(race, "nimbus", job, "uplinks=1,discard=1");
  const config::DataplaneClient control(nimbus.contender.path("control"));
  const Turn turn(nimbus);
  const Script requests(job.frames(settings.flows(100'000)));
  const auto rules = [&] { return control.status()["offload"]["rules"].as<size_t>(); };
  turn.establish(job, requests);
  for (int pass = 0; pass < 16; ++pass) turn.once(Direction::host_to_fabric, requests);

  Measurement made{"rules", "nimbus", "k/s"};
  for (int round = 0; round < settings.rounds; ++round) {
    const Field capture = control.call({{"call", "capture"}, {"port", "host"}});
    control.call({{"call", "capture"}, {"id", capture["id"].as<uint64_t>()}, {"stop", true}});
    std::this_thread::sleep_for(4s);  // Until the old rules' entries are free.
    if (rules() != 0) fail("a capture has left rules in place");
    const Instant start = Clock::now();
    turn.once(Direction::host_to_fabric, requests);
    if (rules() != requests.size()) fail("{} of {} flows have rules", rules(), requests.size());
    made.rounds.push_back(static_cast<double>(requests.size()) / seconds(Clock::now() - start) /
                          1e3);
  }
  return made;
}

}  // namespace

std::vector<Measurement> offload(const Settings& settings) {
  std::vector<Measurement> results{{"long-flows-to-workers", "nimbus", "%"}};
  for (int round = 0; round < settings.rounds; ++round)
    results.front().rounds.push_back(percent_to_workers(settings));
  results.push_back(rules_a_second(settings));

  Race race;
  const Workload job{.rule_count = 1000, .protocol = Protocol::tcp};
  const Script script = connections_of(job);
  run_rounds(
      {connecting_lane({"connect", "nimbus"},
                       enter_offloading(race, "on", job, "uplinks=1,discard=1"), job, script),
       connecting_lane({"connect", "off"}, enter_offloading(race, "off", job, ""), job, script)},
      settings, results);
  return results;
}

}  // namespace nimbus::bench
