// The codecs that several kinds share. Each kind's own are beside its methods.
#include "api/codecs.h"

#include "base/text.h"

namespace nimbus::api {

void read_time(const Field& field, WallTime& time) {
  time = parse_timestamp(field.text_or_empty()).value_or(WallTime());
}

Json write_time(WallTime time) { return time == WallTime() ? Json() : Json(micro_timestamp(time)); }

void read_seconds(const Field& field, Duration& duration) {
  duration = std::chrono::seconds(field.as<uint32_t>());
}

Json write_seconds(Duration duration) { return duration / 1s; }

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

}  // namespace nimbus::api
