#include "kube/scheduling.h"

#include <cmath>

#include "base/json.h"

namespace nimbus::kube {
namespace {

// Beyond any Node, and two of them still add up.
constexpr int64_t largest_quantity = int64_t{1} << 61;

std::optional<double> scale_of(std::string_view suffix) {
  constexpr std::string_view decimal = "num kMGTPE";
  constexpr std::string_view binary = " KMGTPE";
  if (suffix.empty()) return 1;
  if (const size_t place = decimal.find(suffix[0]); suffix.size() == 1 && place != decimal.npos)
    return std::pow(1000.0, static_cast<double>(place) - 3);
  if (const size_t place = binary.find(suffix[0]); suffix.substr(1) == "i" && place != binary.npos)
    return std::pow(1024.0, static_cast<double>(place));
  return std::nullopt;
}

void add_to(Resources& sum, const Resources& more) {
  for (const auto& [name, amount] : more)
    sum[name] = std::min(sum[name] + amount, largest_quantity);
}

void raise_to(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

// A limit stands for a request that is not given.
Resources requests_in(const Field& container) {
  Resources requests = read_resources(container["resources"]["requests"]);
  requests.merge(read_resources(container["resources"]["limits"]));
  return requests;
}

// Init containers run one at a time, beside the sidecars that were started before them.
Resources requests_of(const Field& pod) {
  Resources running;
  Resources peak;
  for (const Field& container : pod["initContainers"].items()) {
    Resources together = requests_in(container);
    add_to(together, running);
    raise_to(peak, together);
    if (container["restartPolicy"].text_or_empty() == "Always") running = together;
  }
  for (const Field& container : pod["containers"].items()) add_to(running, requests_in(container));
  raise_to(peak, running);
  raise_to(peak, read_resources(pod["resources"]["requests"]));
  add_to(peak, read_resources(pod["overhead"]));
  return peak;
}

Toleration read_toleration(const Field& field) {
  Toleration toleration{.key = field["key"].text_or_empty(),
                        .effect = field["effect"].text_or_empty()};
  if (field["operator"].text_or_empty() != "Exists")
    toleration.value = field["value"].text_or_empty();
  return toleration;
}

}  // namespace

std::optional<int64_t> parse_quantity(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [stop, problem] = std::from_chars(text.begin(), text.end(), number);
  const auto scale = scale_of({stop, text.end()});
  if (problem != std::errc{} || !scale || !std::isfinite(number) || number < 0) return std::nullopt;
  return std::llround(std::min(number * *scale * 1000, static_cast<double>(largest_quantity)));
}

Resources read_resources(const Field& field) {
  Resources resources;
  for (const auto& [name, amount] : field.members()) {
    const Json& value = amount.json();
    const auto quantity = parse_quantity(value.is_string() ? amount.text() : serialise(value));
    resources[name] = quantity.value_or(0);
  }
  return resources;
}

Demands Demands::read(const Field& pod_spec) {
  Demands demands{.requests = requests_of(pod_spec),
                  .tolerations = pod_spec["tolerations"].each(read_toleration)};
  for (const auto& [key, value] : pod_spec["nodeSelector"].texts())
    demands.selector.terms.push_back({key, Selector::Operator::in, {value}});
  const Field required =
      pod_spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  if (required) demands.affinity.emplace();
  // An empty term selects nothing, and one that names a Node selects no new one.
  for (const Field& term : required["nodeSelectorTerms"].items())
    if (Selector selector = Selector::read(term); !selector.terms.empty() && !term["matchFields"])
      demands.affinity->push_back(std::move(selector));
  return demands;
}

bool Demands::allow(const Labels& labels, const std::vector<Taint>& taints) const {
  const auto selects = [&](const Selector& term) { return term.selects(labels); };
  const auto is_tolerated = [&](const Taint& taint) {
    return taint.effect == "PreferNoSchedule" ||
           std::ranges::any_of(tolerations, [&](const auto& one) { return one.tolerates(taint); });
  };
  return selector.selects(labels) && (!affinity || std::ranges::any_of(*affinity, selects)) &&
         std::ranges::all_of(taints, is_tolerated);
}

bool Demands::take_from(Resources& room) const {
  Resources needed = requests;
  if (room.contains("pods")) needed["pods"] = 1000;
  for (const auto& [name, amount] : needed)
    if (amount > (room.contains(name) ? room.at(name) : 0)) return false;
  for (const auto& [name, amount] : needed) room[name] -= amount;
  return true;
}

}  // namespace nimbus::kube
