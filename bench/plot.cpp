#include "plot.h"

#include <fmt/core.h>

#include <map>

namespace nimbus::bench {
namespace {

constexpr double axis_x = 290;
constexpr double axis_width = 500;
constexpr double top_margin = 56;
constexpr double bar_height = 11;
constexpr double group_gap = 8;

const std::map<std::string, const char*>& colours() {
  static const std::map<std::string, const char*> all{
      {"nimbus", "#1f6feb"}, {"ovs-dpdk", "#e8873a"},  {"vpp", "#2da44e"},
      {"limit", "#9aa4af"},  {"cryptodev", "#bf8700"}, {"one-worker", "#cf6ba9"},
      {"quiet", "#9cc3f7"},  {"firewall", "#6e40c9"}};
  return all;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     text);
}

std::string box(double x, double y, double width, std::string_view colour) {
  return fmt::format("<rect x='{:.0f}' y='{:.0f}' width='{:.0f}' height='{}' fill='{}'/>\n", x, y,
                     width, bar_height - 1, colour);
}

std::string bar(const Measurement& rate, double y, double scale) {
  const auto [minimum, maximum] = std::ranges::minmax(rate.rounds);
  return box(axis_x, y, rate.median() * scale, colours().at(rate.contender)) +
         fmt::format("<path d='M{:.0f} {:.0f}H{:.0f}' stroke='#24292f'/>\n",
                     axis_x + minimum * scale, y + bar_height / 2, axis_x + maximum * scale) +
         label(axis_x + maximum * scale + 5, y + bar_height - 2, "start",
               fmt::format("{:.2f}", rate.median()));
}

std::string legend() {
  std::string drawn = label(axis_x, 18, "start", "Millions of packets a second, on one core");
  double x = 20;
  for (const auto& [contender, colour] : colours()) {
    drawn += box(x, 29, 18, colour) + label(x + 23, 38, "start", contender);
    x += 100;
  }
  return drawn;
}

}  // namespace

std::string plot_rates(const std::vector<Outcome>& outcomes) {
  std::vector<std::pair<std::string, const Measurement*>> rates;
  double highest = 0;
  for (const auto& [scenario, measurements] : outcomes) {
    for (const Measurement& one : measurements) {
      if (one.unit != "Mpps") continue;
      rates.emplace_back(scenario + ": " + one.name, &one);
      highest = std::max(highest, std::ranges::max(one.rounds));
    }
  }

  std::string drawn = legend();
  double y = top_margin - group_gap;
  for (std::string_view group; const auto& [name, rate] : rates) {
    if (std::exchange(group, name) != name)
      drawn += label(axis_x - 8, (y += group_gap) + bar_height + 3, "end", name);
    drawn += bar(*rate, y, axis_width / highest);
    y += bar_height;
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' font-family='sans-serif' "
      "font-size='11' fill='#24292f'>\n<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
      axis_x + axis_width + 50, y + 2 * group_gap, drawn);
}

}  // namespace nimbus::bench
