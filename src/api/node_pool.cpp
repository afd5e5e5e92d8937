#include "api/node_pool.h"

#include "api/codecs.h"

namespace nimbus::api {

std::optional<Duration> parse_duration(std::string_view text) {
  const std::map<std::string_view, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},
                                                 {"s", 1},     {"m", 60},    {"h", 3600}};
  if (text == "0") return Duration();
  double total = 0;
  do {
    const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const size_t end = std::min(text.find_first_of("0123456789.", digits), text.size());
    const auto unit = units.find(text.substr(digits, end - digits));
    double number = 0;
    const std::string_view amount = text.substr(0, digits);
    const auto [stop, problem] = std::from_chars(amount.begin(), amount.end(), number);
    if (problem != std::errc{} || stop != amount.end() || unit == units.end()) return std::nullopt;
    total += number * unit->second;
    text.remove_prefix(end);
  } while (!text.empty());
  return std::chrono::round<Duration>(std::chrono::duration<double>(std::min(total, 1e9)));
}

std::string NodePool::ProfileSelector::text() const {
  std::vector<std::string> parts;
  for (const auto& [field, value] : {std::pair("image.name", name),
                                     {"image.kernel", kernel},
                                     {"image.releaseTrain", train},
                                     {"gpu.version", gpu_driver}})
    if (!value.empty()) parts.push_back(fmt::format("{}={}", field, excerpt(value, 63)));
  return join(parts);
}

bool NodePool::Spec::is_of_racks() const {
  return instance_type.starts_with("gb200-") || instance_type.starts_with("gb300-");
}

void read_go_duration(const Field& field, std::optional<Duration>& duration) {
  duration = parse_duration(field.text());
}

// These repeat the definition's rules, as its tenant can remove those.
void complete_pool(const Field& field, NodePool::Spec& spec) {
  spec.instance_type = excerpt(spec.instance_type, 63);
  const Field nodes = field["targetNodes"];
  const Field racks = field["targetRacks"];
  if (bool(nodes) == bool(racks)) nodes.refuse("set exactly one of targetNodes and targetRacks");
  if (spec.is_of_racks()) {
    if (spec.autoscaling) field["autoscaling"].refuse("is not for rack types");
    if (spec.target % NodePool::rack_size != 0) nodes.refuse("must be a multiple of 18");
    spec.target += spec.target_racks * NodePool::rack_size;
  } else if (racks) {
    racks.refuse("is only for rack types; use targetNodes");
  }
  if (field["image"]) spec.profile_selector.gpu_driver.clear();
}

void keep_only_the_error(const Failure& error, NodePool::Spec& spec) {
  spec = {.parse_error = error.what()};
}

void shorten_annotations(const Field& /*object*/, NodePool& pool) {
  pool.staging_request = excerpt(pool.staging_request, 100);
  pool.rollout = excerpt(pool.rollout, 100);
}

void read_pool_conditions(const Field& field, NodePool::Status& status) {
  status.conditions = kube::read_conditions(field);
}

Json write_pool_conditions(const NodePool::Status& status) {
  Json conditions;
  for (const auto& [type, condition] : status.conditions) {
    conditions.push_back(condition.to_json(type));
    conditions.back()["observedGeneration"] = status.observed_generation;
  }
  return conditions;
}

}  // namespace nimbus::api
