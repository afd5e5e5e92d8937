#include "kube/resource_quota.h"

#include "base/json.h"
#include "kube/scheduling.h"

namespace nimbus::kube {
namespace {

ResourceQuota::Amounts read_amounts(const Field& field) {
  ResourceQuota::Amounts amounts = read_resources(field);
  for (auto& [name, thousandths] : amounts) thousandths /= 1000;
  return amounts;
}

// Others can edit it. With no record of the defaults, every value counts as an admin's.
ResourceQuota::Amounts read_defaults(const Field& annotation) try {
  return read_amounts(Field::parse_json(annotation.text()));
} catch (const Failure&) {
  return {};
}

}  // namespace

ResourceQuota ResourceQuota::read(const Field& object) {
  ResourceQuota quota{.meta = Meta::read(object)};
  quota.hard = read_amounts(object["spec"]["hard"]);
  quota.used = read_amounts(object["status"]["used"]);
  if (const Field defaults = object["metadata"]["annotations"][defaults_annotation])
    quota.defaults = read_defaults(defaults);
  return quota;
}

Json ResourceQuota::to_json() const {
  Json json;
  for (const auto& [name, amount] : defaults)
    json["spec"]["hard"][name] = std::to_string(hard.at(name));
  json["metadata"]["annotations"][defaults_annotation] = serialise(defaults);
  return json;
}

}  // namespace nimbus::kube
