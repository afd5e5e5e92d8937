#include "base/command_line.h"
#include "base/files.h"
#include "base/json.h"
#include "base/root.h"
#include "base/table.h"
#include "base/text.h"
#include "plot.h"

namespace nimbus::bench {
namespace {

struct Scenario {
  std::string name;
  std::vector<Measurement> (*measure)(const Settings&);
};

// The others leave this process in namespaces of its own, so `lab` goes first.
const std::array scenarios{
    Scenario{"lab", lab_timings},    Scenario{"fleet", fleet},     Scenario{"converge", converge},
    Scenario{"tenants", tenants},    Scenario{"fabric", fabric},   Scenario{"route", route},
    Scenario{"firewall", firewall},  Scenario{"nat", nat},         Scenario{"balance", balance},
    Scenario{"connect", connect},    Scenario{"esp", esp},         Scenario{"churn", churn},
    Scenario{"latency", latency},    Scenario{"tcp", tcp},         Scenario{"memory", memory},
    Scenario{"recovery", recovery},  Scenario{"evpn", evpn_table}, Scenario{"offload", offload},
    Scenario{"workers", workers},    Scenario{"peering", peering}, Scenario{"flow-logs", flow_logs},
    Scenario{"bandwidth", bandwidth}};

std::string scenario_names() {
  std::vector<std::string> names;
  for (const Scenario& scenario : scenarios) names.push_back(scenario.name);
  return join(names);
}

std::vector<Outcome> measure_all(const std::vector<std::string>& chosen, const Settings& settings) {
  for (const std::string& name : chosen)
    if (std::ranges::count(scenarios, name, &Scenario::name) == 0)
      fail("there is no scenario '{}'; there are {}", name, scenario_names());
  become_root();
  std::vector<Outcome> outcomes;
  for (const auto& [scenario, measure] : scenarios) {
    if (!chosen.empty() && std::ranges::count(chosen, scenario) == 0) continue;
    fmt::print(stderr, "Measuring {}\n", scenario);
    outcomes.push_back({scenario, measure(settings)});
  }
  return outcomes;
}

std::string as_json(const std::vector<Outcome>& outcomes) {
  Json list = Json::array();
  for (const auto& [scenario, measurements] : outcomes)
    for (const Measurement& one : measurements)
      list.push_back({{"scenario", scenario},
                      {"case", one.name},
                      {"contender", one.contender},
                      {"unit", one.unit},
                      {"median", one.median()},
                      {"min", std::ranges::min(one.rounds)},
                      {"max", std::ranges::max(one.rounds)},
                      {"generatorBound", one.is_generator_bound()}});
  return serialise(list) + "\n";
}

std::string as_tables(const std::vector<Outcome>& outcomes) {
  std::vector<Row> figures;
  std::vector<Row> targets;
  for (const Outcome& outcome : outcomes) {
    for (const Measurement& one : outcome.measurements) {
      const auto [minimum, maximum] = std::ranges::minmax(one.rounds);
      figures.push_back({outcome.scenario, one.name, one.contender,
                         fmt::format("{:.2f} {}", one.median(), one.unit),
                         fmt::format("{:.2f} to {:.2f}", minimum, maximum),
                         one.is_generator_bound() ? "limited by the generator" : ""});
    }
    for (const Standing& one : outcome.standings())
      targets.push_back({outcome.scenario, one.name,
                         fmt::format("{:.2f} {}", one.figure, one.compared),
                         fmt::format("at {} {}", one.is_ceiling ? "most" : "least", one.bound),
                         one.is_met() ? "yes" : "NO"});
  }
  return format_table({"SCENARIO", "CASE", "CONTENDER", "MEDIAN", "RANGE", "NOTE"}, figures) +
         "\n" + format_table({"SCENARIO", "CASE", "NIMBUS", "TARGET", "MET"}, targets);
}

}  // namespace
}  // namespace nimbus::bench

int main(int argc, char** argv) {
  using namespace nimbus;
  std::vector<std::string> chosen;
  std::string output = "table";
  std::string plot;
  bench::Settings settings;
  int sample_ms = 2000;
  int max_flows = static_cast<int>(settings.max_flows);
  CommandLine command("nimbus-bench", "Measures Nimbus beside its peers, in one run.");
  command.option("SCENARIO", chosen, bench::scenario_names() + "; all of them by default");
  command.choice("-o,--output", output, {"table", "json"}, "The form of the output");
  command.option("--plot", plot, "Also draw the packet rates in this SVG file");
  command.number("--rounds", settings.rounds, 1, 100, "How often each case is measured");
  command.number("--milliseconds", sample_ms, 100, 600'000, "How long a round counts traffic");
  command.number("--flows", max_flows, 1000, max_flows, "The most flows in any case");
  command.number("--dpus", settings.max_dpus, 20, 5000, "The larger of the two fleets");
  command.number("--tenants", settings.max_tenants, 10, 200, "The larger number of tenants");
  command.option(
      "--release", settings.release_controller,
      "An earlier release's nimbus-controller, for `fleet` and `converge` to measure too");
  command.option("--baseline", settings.baseline_dataplane,
                 "Another build's nimbus-dataplane, for `route`, `firewall` and `nat` to race in "
                 "place of the others");
  command.action([&] {
    settings.sample = std::chrono::milliseconds(sample_ms);
    settings.max_flows = static_cast<size_t>(max_flows);
    const auto outcomes = bench::measure_all(chosen, settings);
    fmt::print("{}", output == "json" ? bench::as_json(outcomes) : bench::as_tables(outcomes));
    if (!plot.empty()) write_file(plot, bench::plot_rates(outcomes));
  });
  return command.run(argc, argv);
}
