// `route`, `firewall`, `nat`, `balance` and `peering`: small UDP packets on established flows, both
// ways.
#include <set>

#include "race.h"

namespace nimbus::bench {
namespace {

constexpr size_t usual_rules = 1000;

struct Runner {
  const Entrant* entrant;
  Workload job;
};

std::vector<Runner> enter_routers(Race& race, const Workload& job, const Settings& settings) {
  std::vector<Runner> runners;
  for (const Entrant* router : race.enter_routers(job)) runners.push_back({router, job});
  const auto start_baseline = [&](Contender& baseline) {
    baseline.dataplane = settings.baseline_dataplane;
    start_nimbus(baseline, job.network());
  };
  if (!settings.baseline_dataplane.empty())
    runners.push_back({&race.enter("baseline", start_baseline), job});
  return runners;
}

Runner enter_nimbus(Race& race, const char* name, const Workload& job) {
  return {&race.enter(name, [&](Contender& one) { start_nimbus(one, job.network()); }), job};
}

// `limit`, if there is one, is sent the same packets as the first runner.
void race_flows(const std::vector<Runner>& runners, const Entrant* limit, size_t flows,
                const std::string& label, const Settings& settings,
                std::vector<Measurement>& results) {
  std::vector<Script> requests;
  std::vector<Script> replies;
  for (const auto& [entrant, job] : runners)
    replies.push_back(Turn(*entrant).establish(job, requests.emplace_back(job.frames(flows))));

  for (const Direction direction : {Direction::host_to_fabric, Direction::fabric_to_host}) {
    std::vector<Lane> lanes;
    const auto add = [&](const Entrant* entrant, const Script* script, const FrameCheck& check) {
      Turn(*entrant).tune(direction, *script);
      lanes.push_back(
          {{label + name(direction), entrant->contender.name, "Mpps"}, [=](Duration sample) {
             return Turn(*entrant).millions_per_second(direction, *script, sample, check);
           }});
    };
    const auto& scripts = direction == Direction::host_to_fabric ? requests : replies;
    for (size_t nth = 0; nth < runners.size(); ++nth)
      add(runners[nth].entrant, &scripts[nth], is_routed(runners[nth].job, direction));
    if (limit != nullptr) add(limit, &scripts.front(), is_one_of(scripts.front()));
    run_rounds(std::move(lanes), settings, results);
  }
}

}  // namespace

std::vector<Measurement> route(const Settings& settings) {
  Race race;
  const auto routers = enter_routers(race, {}, settings);
  std::vector<Measurement> results;
  race_flows(routers, &race.enter("limit", start_limit), Workload::route_count, "", settings,
             results);
  return results;
}

std::vector<Measurement> firewall(const Settings& settings) {
  std::vector<Measurement> results;
  for (const auto& [family, version] : {std::pair(Family::v4, "ipv4"), {Family::v6, "ipv6"}}) {
    Race race;
    const auto routers = enter_routers(race, {family, usual_rules}, settings);
    const Entrant& limit = race.enter("limit", start_limit);
    // Each set of flows has the one before it, so the tables hold no others.
    for (const size_t flows : std::set{size_t{1000}, settings.flows(100'000), settings.max_flows})
      race_flows(routers, &limit, flows, fmt::format("{}-{}-flows-", version, flows), settings,
                 results);
  }
  return results;
}

std::vector<Measurement> nat(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = usual_rules, .translates = true};
  std::vector<Measurement> results;
  const auto routers = enter_routers(race, job, settings);
  race_flows(routers, &race.enter("limit", start_limit), settings.flows(100'000), "", settings,
             results);
  return results;
}

std::vector<Measurement> balance(const Settings& settings) {
  Race race;
  const std::vector runners{
      enter_nimbus(race, "nimbus", {.rule_count = usual_rules, .balances = true}),
      enter_nimbus(race, "firewall", {.rule_count = usual_rules})};
  std::vector<Measurement> results;
  race_flows(runners, nullptr, settings.flows(100'000), "", settings, results);
  return results;
}

std::vector<Measurement> peering(const Settings& settings) {
  std::vector<Measurement> results;
  for (const auto& [family, version] : {std::pair(Family::v4, "ipv4-"), {Family::v6, "ipv6-"}}) {
    Race race;
    const std::vector runners{
        enter_nimbus(race, "nimbus",
                     {.family = family, .rule_count = usual_rules, .is_peered = true}),
        enter_nimbus(race, "one-vpc", {family, usual_rules})};
    race_flows(runners, nullptr, settings.flows(100'000), version, settings, results);
  }
  return results;
}

}  // namespace nimbus::bench
