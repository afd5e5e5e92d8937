#include "base/text.h"
#include "doctor/offload.h"

namespace nimbus::doctor {
namespace {

Finding judge_reach(const Field& port, size_t wanted) {
  const std::string check = "switch " + port["name"].text();
  if (const std::string obstacle = port["obstacle"].text(); !obstacle.empty())
    return {check, "it takes no rules, as " + obstacle,
            "Give it an mlx5 `device`, on a card in switchdev mode"};
  const auto reaches = port["reaches"].list<std::string>();
  const std::string found = "rules can send to " + (reaches.empty() ? "no port" : join(reaches));
  if (reaches.size() == wanted) return {check, found};
  return {check, found + ", so flows by other ports stay in software",
          "Put the card in multiport mode, as docs/offload.md describes"};
}

Finding judge_trial(const Field& port, const Field& trial) {
  const std::string check = fmt::format("rule {}: {}", port["name"].text(), trial["shape"].text());
  const std::string refusal = trial["refusal"].text();
  if (refusal.empty()) return {check, "taken"};
  // Neither mode has everything, so this is no fault of the set-up.
  if (trial["shape"].text().starts_with("IPv6"))
    return {check, fmt::format("refused ({}), so IPv6 stays in software", refusal)};
  return {check, fmt::format("refused ({}), so the port stays in software", refusal),
          "Update the card's firmware and DPDK. If it is still refused, report this output"};
}

}  // namespace

Findings judge_offload(const Field& report) {
  Findings findings{{"offload", "on, where a port takes rules"}};
  if (!report["wanted"].as<bool>())
    findings = {{"offload", "off", "Take `offload: false` out of the data plane's config"}};
  const std::vector<Field> ports = report["ports"].items();
  for (const Field& port : ports) {
    const auto is_of_other_kind = [&](const Field& other) {
      return other["role"].text() != port["role"].text();
    };
    findings.push_back(
        judge_reach(port, static_cast<size_t>(std::ranges::count_if(ports, is_of_other_kind))));
    for (const Field& trial : port["trials"].items()) findings.push_back(judge_trial(port, trial));
  }
  return findings;
}

}  // namespace nimbus::doctor
