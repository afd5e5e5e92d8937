// `memory`: what a million connections add to a contender's resident size.
#include "race.h"
#include "usage.h"

namespace nimbus::bench {

std::vector<Measurement> memory(const Settings& settings) {
  const Workload job{.rule_count = 1000};
  const Script all(job.frames(settings.max_flows));
  Measurement each{"per-connection", "nimbus", "bytes"};
  for (int round = 0; round < settings.rounds; ++round) {
    Race race;
    const Entrant& nimbus =
        race.enter("nimbus", [&](Contender& contender) { start_nimbus(contender, job.network()); });
    const pid_t process = nimbus.contender.processes.front().id();
    // The generator's buffers count as the contender's too, once it has touched them.
    const Script one(job.frames(1));
    const Script reply = Turn(nimbus).establish(job, one);
    Turn(nimbus).warm_up(Direction::host_to_fabric, one);
    Turn(nimbus).warm_up(Direction::fabric_to_host, reply);
    const double before = Usage::of(process).resident_bytes;
    Turn(nimbus).establish(job, all);
    each.rounds.push_back((Usage::of(process).resident_bytes - before) /
                          static_cast<double>(all.size()));
  }
  return {each};
}

}  // namespace nimbus::bench
