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

struct Rivals {
  std::vector<Runner> runners;
  const Entrant* limit = nullptr;
};

Runner enter_nimbus(Race& race, const char* name, const Workload& job,
                    const std::string& dataplane = "") {
  const auto start = [&](Contender& one) {
    one.dataplane = dataplane;
    start_nimbus(one, job.network());
  };
  return {&race.enter(name, start), job};
}

// Two builds differ by little, so they race alone: each slice is then close in time to the other's.
Rivals enter_rivals(Race& race, const Workload& job, const Settings& settings) {
  if (!settings.baseline_dataplane.empty())
    return {{enter_nimbus(race, "nimbus", job),
             enter_nimbus(race, "baseline", job, settings.baseline_dataplane)}};
  Rivals rivals;
  for (const Entrant* router : race.enter_routers(job)) rivals.runners.push_back({router, job});
  rivals.limit = &race.enter("limit", start_limit);
  return rivals;
}

// `limit`, if there is one, is sent the same packets as the first runner.
void race_flows(const Rivals& rivals, size_t flows, const std::string& label,
                const Settings& settings, std::vector<Measurement>& results) {
  const auto& [runners, limit] = rivals;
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
  std::vector<Measurement> results;
  race_flows(enter_rivals(race, {}, settings), Workload::route_count, "", settings, results);
  return results;
}

std::vector<Measurement> firewall(const Settings& settings) {
  std::vector<Measurement> results;
  for (const auto& [family, version] : {std::pair(Family::v4, "ipv4"), {Family::v6, "ipv6"}}) {
    Race race;
    const Rivals rivals = enter_rivals(race, {family, usual_rules}, settings);
    // Each set of flows has the one before it, so the tables hold no others.
    for (const size_t flows : std::set{size_t{1000}, settings.flows(100'000), settings.max_flows})
      race_flows(rivals, flows, fmt::format("{}-{}-flows-", version, flows), settings, results);
  }
  return results;
}

std::vector<Measurement> nat(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = usual_rules, .translates = true};
  std::vector<Measurement> results;
  race_flows(enter_rivals(race, job, settings), settings.flows(100'000), "", settings, results);
  return results;
}

std::vector<Measurement> balance(const Settings& settings) {
  Race race;
  const std::vector runners{
      enter_nimbus(race, "nimbus", {.rule_count = usual_rules, .balances = true}),
      enter_nimbus(race, "firewall", {.rule_count = usual_rules})};
  std::vector<Measurement> results;
  race_flows({runners}, settings.flows(100'000), "", settings, results);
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
    race_flows({runners}, settings.flows(100'000), version, settings, results);
  }
  return results;
}

}  // namespace nimbus::bench
