#include "kube/object.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::kube {
namespace {

size_t footprint_of(const Json& value) {
  constexpr size_t for_each_value = 64;
  size_t bytes = for_each_value;
  if (value.is_string()) bytes += value.get_ref<const std::string&>().size();
  if (value.is_array())
    for (const Json& item : value) bytes += footprint_of(item);
  if (value.is_object())
    for (const auto& [key, member] : value.get_ref<const Json::object_t&>())
      if (!member.is_array() || (key != "managedFields" && key != "images"))
        bytes += key.size() + footprint_of(member);
  return bytes;
}

}  // namespace

size_t footprint(const Field& field) { return field ? footprint_of(field.json()) : 0; }

Json owned_by(const Kind& kind, const Meta& owner) {
  const Json reference{{"apiVersion", kind.api_version},
                       {"kind", kind.name},
                       {"name", owner.id.name},
                       {"uid", owner.uid}};
  return {{"ownerReferences", Json::array({reference})}};
}

uint64_t resource_version(const Field& object_or_list) {
  const Field field = object_or_list["metadata"]["resourceVersion"];
  const auto version = parse_number<uint64_t>(field.text());
  if (!version) field.refuse("is not a number");
  return *version;
}

Meta Meta::read(const Field& object) {
  const Field field = object["metadata"];
  Meta meta;
  meta.id.namespace_name = field["namespace"].text_or_empty();
  meta.id.name = field["name"].text();
  meta.uid = field["uid"].text_or_empty();
  meta.version = resource_version(object);
  meta.generation = field["generation"].value_or<int64_t>(0);
  meta.created = field["creationTimestamp"].text_or_empty();
  meta.deleting = static_cast<bool>(field["deletionTimestamp"]);
  meta.finalizers = field["finalizers"].list<std::string>();
  meta.labels = field["labels"].texts();
  return meta;
}

Ready Ready::read(const Field& status) {
  Ready ready;
  for (const Field& condition : status["conditions"].items()) {
    if (condition["type"].text() != "Ready") continue;
    ready.ok = condition["status"].text() == "True";
    ready.reason = condition["reason"].text_or_empty();
    ready.message = condition["message"].text_or_empty();
    ready.observed_generation = condition["observedGeneration"].value_or<int64_t>(0);
    ready.since = condition["lastTransitionTime"].text_or_empty();
  }
  return ready;
}

Json Ready::conditions() const {
  return Json::array({{{"type", "Ready"},
                       {"status", ok ? "True" : "False"},
                       {"reason", reason},
                       {"message", message},
                       {"observedGeneration", observed_generation},
                       {"lastTransitionTime", since}}});
}

}  // namespace nimbus::kube
