#include "api/node_pool.h"

#include "api/fields.h"

namespace nimbus::api {
namespace {

int read_count(const Field& field) { return field ? field.in_range(0, limits::max_pool_nodes) : 0; }

int read_target(const Field& field, const NodePool::Spec& spec) {
  const Field nodes = field["targetNodes"];
  const Field racks = field["targetRacks"];
  if (bool(nodes) == bool(racks)) nodes.refuse("set exactly one of targetNodes and targetRacks");
  if (racks && !spec.is_of_racks()) racks.refuse("is only for rack types; use targetNodes");
  if (!spec.is_of_racks()) return read_count(nodes);
  if (spec.autoscaling) field["autoscaling"].refuse("is not for rack types");
  if (read_count(nodes) % NodePool::rack_size != 0) nodes.refuse("must be a multiple of 18");
  return read_count(nodes) + read_count(racks) * NodePool::rack_size;
}

NodePool::ProfileSelector read_profile_selector(const Field& spec) {
  const Field image = spec["image"];
  return {image["name"].text_or_empty(), image["kernel"].text_or_empty(),
          image["releaseTrain"].value_or<std::string>("stable"),
          image ? "" : spec["gpu"]["version"].text_or_empty()};
}

NodePool::Prefill read_prefill(const Field& field) {
  if (!field) return {};
  return {field["enabled"].value_or(true),
          parse_duration(field["timeout"].value_or<std::string>("24h")),
          field["maxNodes"] ? field["maxNodes"].in_range(1, limits::max_prefill_nodes) : 3};
}

kube::Labels read_entries(const Field& field) {
  kube::Labels entries = field.texts();
  if (entries.size() > limits::max_pool_entries)
    field.refuse("the limit is {} entries", limits::max_pool_entries);
  return entries;
}

NodePool::Spec read_pool_spec(const Field& field) {
  constexpr std::array<std::string_view, 2> classes{"default", "spot"};
  constexpr std::array<std::string_view, 2> strategies{"IdleOnly", "PreferIdle"};
  constexpr std::array<std::string_view, 4> updates{"OnSpecUpdate", "Manual", "Always",
                                                    "RolloutOnCommand"};
  NodePool::Spec spec{.instance_type = excerpt(field["instanceType"].text(), 63)};
  spec.is_spot = read_named<int>(field["computeClass"], classes) == 1;
  spec.autoscaling = field["autoscaling"].value_or(false);
  spec.target = read_target(field, spec);
  spec.min_nodes = read_count(field["minNodes"]);
  spec.max_nodes = read_count(field["maxNodes"]);
  spec.labels = read_entries(field["nodeLabels"]);
  spec.annotations = read_entries(field["nodeAnnotations"]);
  spec.taints = field["nodeTaints"].each(kube::Taint::read, limits::max_pool_entries);
  spec.vpcs = field["vpcs"].list<std::string>(limits::max_pool_vpcs);
  spec.drains_busy = read_named<int>(field["lifecycle"]["scaleDownStrategy"], strategies) == 1;
  spec.spares_faulty = field["lifecycle"]["disableUnhealthyNodeEviction"].value_or(false);
  spec.profile_selector = read_profile_selector(field);
  spec.updates =
      read_named<NodePool::Updates>(field["nodeConfigurationUpdateStrategy"]["type"], updates);
  spec.prefill = read_prefill(field["prefill"]);
  spec.priority = field["schedulingPriority"]["value"].value_or<int32_t>(0);
  return spec;
}

NodeProfile read_node_profile(const Field& field) {
  return {field["nodeProfile"].text(), field["createdAt"].text_or_empty(),
          field["summary"].list<std::string>(limits::max_pool_entries),
          field["activeNodes"].value_or(0), field["disabled"].value_or(false)};
}

Json pending_json(const NodeProfile& profile) {
  return {
      {"nodeProfile", profile.id}, {"createdAt", profile.created_at}, {"summary", profile.summary}};
}

Json revision_json(const NodeProfile& profile) {
  Json json = pending_json(profile);
  json.update({{"activeNodes", profile.active_nodes}, {"disabled", profile.disabled}});
  return json;
}

NodePool::Status read_pool_status(const Field& field) {
  NodePool::Status status{field["observedGeneration"].value_or<int64_t>(0),
                          field["targetNodes"].value_or(0),
                          field["queuedNodes"].value_or(0),
                          field["inProgress"].value_or(0),
                          field["currentNodes"].value_or(0),
                          field["prefillNodes"].value_or(0)};
  if (const Field racks = field["rackStatus"])
    status.racks = {racks["target"].value_or(0), racks["current"].value_or(0),
                    racks["queued"].value_or(0)};
  status.booting = field["bootingNodes"].list<std::string>(limits::max_pool_nodes);
  status.nodes = field["nodes"].list<std::string>(limits::max_pool_nodes);
  status.profile = field["nodeProfile"].text_or_empty();
  status.profile_selector = field["nodeProfileRequest"].text_or_empty();
  if (const Field pending = field["pendingNodeConfiguration"])
    status.pending = read_node_profile(pending);
  status.revisions =
      field["nodeConfigurationRevisions"].each(read_node_profile, limits::max_pool_entries);
  status.conditions = kube::read_conditions(field);
  return status;
}

}  // namespace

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

NodePool NodePool::read(const Field& object) {
  NodePool pool{.meta = Meta::read(object)};
  pool.staging_request =
      excerpt(object["metadata"]["annotations"][stage_annotation].text_or_empty(), 100);
  pool.rollout =
      excerpt(object["metadata"]["annotations"][rollout_annotation].text_or_empty(), 100);
  try {
    pool.spec = read_pool_spec(object["spec"]);
  } catch (const BadField& problem) {
    pool.spec.parse_error = problem.what();
  }
  try {
    pool.status = read_pool_status(object["status"]);
  } catch (const BadField&) {
    pool.status = {};  // It is about to be written anew.
  }
  return pool;
}

Json NodePool::Status::to_json() const {
  Json json = sparse({{"observedGeneration", observed_generation},
                      {"targetNodes", target},
                      {"queuedNodes", queued},
                      {"inProgress", in_progress},
                      {"currentNodes", current},
                      {"prefillNodes", prefilling},
                      {"bootingNodes", booting},
                      {"nodes", nodes},
                      {"nodeProfile", profile},
                      {"nodeProfileRequest", profile_selector},
                      {"pendingNodeConfiguration", pending ? pending_json(*pending) : Json()},
                      {"nodeConfigurationRevisions", json_list(revisions, revision_json)}});
  if (racks)
    json["rackStatus"] = {
        {"target", racks->target}, {"current", racks->current}, {"queued", racks->queued}};
  for (const auto& [type, condition] : conditions) {
    json["conditions"].push_back(condition.to_json(type));
    json["conditions"].back()["observedGeneration"] = observed_generation;
  }
  return json;
}

}  // namespace nimbus::api
