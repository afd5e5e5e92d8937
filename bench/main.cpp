#include "base/command_line.h"
#include "base/json.h"
#include "base/root.h"
#include "base/table.h"
#include "scenario.h"

namespace nimbus::bench {
namespace {

struct Scenario {
  std::string name;
  std::vector<Measurement> (*measure)(const Settings&);
};

// The others leave this process in namespaces of its own, so `lab` goes first.
const std::array scenarios{Scenario{"lab", lab_timings}, Scenario{"route", route},
                           Scenario{"esp", esp}};

std::optional<double> ratio_to(std::string_view rival, const Measurement& own,
                               const std::vector<Measurement>& all) {
  for (const Measurement& other : all)
    if (other.name == own.name && other.contender == rival && own.contender == "nimbus")
      return own.median() / other.median();
  return std::nullopt;
}

std::string cell(std::optional<double> ratio) { return ratio ? fmt::format("{:.2f}", *ratio) : ""; }

int run(const std::vector<std::string>& chosen, const Settings& settings, bool as_json) {
  for (const std::string& name : chosen)
    if (std::ranges::count(scenarios, name, &Scenario::name) == 0)
      fail("there is no scenario '{}'; choose lab, route or esp", name);
  become_root();
  Json list = Json::array();
  std::vector<Row> rows;
  for (const auto& [scenario, measure] : scenarios) {
    if (!chosen.empty() && std::ranges::count(chosen, scenario) == 0) continue;
    const std::vector<Measurement> all = measure(settings);
    for (const Measurement& one : all) {
      const auto [least, most] = std::ranges::minmax(one.rounds);
      list.push_back({{"scenario", scenario},
                      {"case", one.name},
                      {"contender", one.contender},
                      {"unit", one.unit},
                      {"median", one.median()},
                      {"min", least},
                      {"max", most}});
      const auto of_limit = ratio_to("limit", one, all);
      rows.push_back({scenario, one.name, one.contender,
                      fmt::format("{:.2f} {}", one.median(), one.unit),
                      fmt::format("{:.2f} to {:.2f}", least, most),
                      cell(ratio_to("ovs-dpdk", one, all)), cell(of_limit)});
      if (of_limit > 0.9 && scenario == "route")
        fmt::print(stderr, "{} {}: the generator may be what limits nimbus\n", scenario, one.name);
    }
  }
  const Row headings{"SCENARIO", "CASE", "CONTENDER", "MEDIAN", "RANGE", "VS OVS", "VS LIMIT"};
  fmt::print("{}", as_json ? serialise(list) + "\n" : format_table(headings, rows));
  return 0;
}

}  // namespace
}  // namespace nimbus::bench

int main(int argc, char** argv) {
  using namespace nimbus;
  std::vector<std::string> chosen;
  std::string output = "table";
  bench::Settings settings;
  int sample_seconds = 2;
  CommandLine command("nimbus-bench", "Measures Nimbus beside its peers, in one run.");
  command.option("SCENARIO", chosen, "lab, route or esp; all of them by default");
  command.choice("-o,--output", output, {"table", "json"}, "The form of the output");
  command.number("--rounds", settings.rounds, 1, 100, "How often each case is measured");
  command.number("--seconds", sample_seconds, 1, 600, "How long traffic is counted in a round");
  command.action([&] {
    settings.sample = std::chrono::seconds(sample_seconds);
    return bench::run(chosen, settings, output == "json");
  });
  return command.run(argc, argv);
}
