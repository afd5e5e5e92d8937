// The codecs that several kinds share. Each kind's own are beside its methods.
#include "api/codecs.h"

#include "base/text.h"

namespace nimbus::api {

std::vector<Field> items_of(const Field& list, size_t min, size_t max) {
  std::vector<Field> items = list.items(max);
  if (items.size() < min) list.refuse("has {} items, and needs at least {}", items.size(), min);
  return items;
}

std::map<std::string, Field> members_of(const Field& map, size_t max) {
  std::map<std::string, Field> members = map.members();
  if (members.size() > max) map.refuse("the limit is {} entries", max);
  return members;
}

void put(Json& object, const char* key, Json value) {
  if (!value.is_null()) object[key] = std::move(value);
}

void read_time(const Field& field, WallTime& time) {
  time = parse_timestamp(field.text_or_empty()).value_or(WallTime());
}

Json write_time(WallTime time) { return time == WallTime() ? Json() : Json(micro_timestamp(time)); }

void read_seconds(const Field& field, Duration& duration) {
  duration = std::chrono::seconds(field.as<uint32_t>());
}

Json write_seconds(Duration duration) { return duration / 1s; }

void read_vni(const Field& field, Vni& vni) { vni = Vni{field.as<uint32_t>()}; }

Json write_vni(Vni vni) { return number(vni); }

void read_port_range(const Field& field, config::PortRange& range) {
  range = field.as<config::PortRange>();
}

Json write_port_range(config::PortRange range) {
  return range.size() == 1 ? Json(range.first) : Json(range);
}

void read_json_text(const Field& field, std::string& text) { text = serialise(field.json()); }

Json write_json_text(const std::string& text) { return Json::parse(text); }

void read_labels(const Field& field, kube::Labels& labels) { labels = field.texts(); }

Json write_labels(const kube::Labels& labels) { return labels; }

void read_selector(const Field& field, kube::Selector& selector) {
  selector = kube::Selector::read(field);
}

void read_resources(const Field& field, kube::Resources& resources) {
  resources = kube::read_resources(field);
}

// The digest becomes the name of a file.
void check_digest(const Field& field, const http::Artifact& artifact) {
  if (artifact.sha256.size() != 64 || !is_word(artifact.sha256, ""))
    field["sha256"].refuse("must be 64 hexadecimal digits");
}

void check_ports(const Field& field, const config::Rule& rule) {
  if (!rule.ports.empty() && !(rule.protocol && has_ports(*rule.protocol)))
    field["ports"].refuse("needs the protocol TCP, UDP or SCTP");
}

void check_cpus(const Field& field, const config::Tuning& tuning) {
  if (!tuning.cpus.empty() && tuning.cpus.size() != tuning.workers.value_or(1))
    field["cpus"].refuse("list one CPU for each of the {} workers", tuning.workers.value_or(1));
}

void sort_ports(const Field& /*field*/, std::vector<config::ServicePort>& ports) {
  std::ranges::sort(ports);
}

void trim_domains(const Field& /*field*/, config::Dns& dns) {
  for (std::string& domain : dns.search_domains)
    if (domain.ends_with('.')) domain.pop_back();
}

void make_stateless(const Field& /*field*/, config::Interface& link) {
  link.primary = link.stateful = false;
}

}  // namespace nimbus::api
