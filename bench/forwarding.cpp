// `route`, `firewall` and `nat`: small UDP packets on established flows, in both directions.
#include <set>

#include "race.h"

namespace nimbus::bench {
namespace {

constexpr size_t usual_rules = 1000;

// `limit`, if there is one, is sent the same packets as Nimbus.
void race_flows(std::span<const Entrant* const> routers, const Entrant* limit, const Workload& job,
                size_t flows, const std::string& label, const Settings& settings,
                std::vector<Measurement>& results) {
  const Script requests(job.frames(flows));
  std::vector<Script> replies;
  for (const Entrant* router : routers) replies.push_back(Turn(*router).establish(job, requests));

  for (const Direction direction : {Direction::host_to_fabric, Direction::fabric_to_host}) {
    std::vector<Lane> lanes;
    const auto add = [&](const Entrant* entrant, const Script* script, const FrameCheck& check) {
      Turn(*entrant).tune(direction, *script);
      lanes.push_back(
          {{label + name(direction), entrant->contender.name, "Mpps"}, [=](Duration sample) {
             return Turn(*entrant).millions_per_second(direction, *script, sample, check);
           }});
    };
    const auto script = [&](size_t nth) {
      return direction == Direction::host_to_fabric ? &requests : &replies[nth];
    };
    for (size_t nth = 0; nth < routers.size(); ++nth)
      add(routers[nth], script(nth), is_routed(job, direction));
    if (limit != nullptr) add(limit, script(0), is_one_of(*script(0)));
    run_rounds(std::move(lanes), settings, results);
  }
}

}  // namespace

std::vector<Measurement> route(const Settings& settings) {
  Race race;
  const Workload job;
  const auto routers = race.enter_both(job);
  std::vector<Measurement> results;
  race_flows(routers, &race.enter("limit", start_limit), job, Workload::route_count, "", settings,
             results);
  return results;
}

std::vector<Measurement> firewall(const Settings& settings) {
  std::vector<Measurement> results;
  for (const auto& [family, version] : {std::pair(Family::v4, "ipv4"), {Family::v6, "ipv6"}}) {
    Race race;
    const Workload job{family, usual_rules};
    const auto routers = race.enter_both(job);
    // Each set of flows has the one before it, so the tables hold no others.
    for (const size_t flows : std::set{size_t{1000}, settings.flows(100'000), settings.most_flows})
      race_flows(routers, nullptr, job, flows, fmt::format("{}-{}-flows-", version, flows),
                 settings, results);
  }
  return results;
}

std::vector<Measurement> nat(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = usual_rules, .translates = true};
  std::vector<Measurement> results;
  race_flows(race.enter_both(job), nullptr, job, settings.flows(100'000), "", settings, results);
  return results;
}

}  // namespace nimbus::bench
