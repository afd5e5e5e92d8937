#include "base/json.h"

#include "base/text.h"

namespace nimbus {

std::string serialise(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string excerpt(std::string_view text, size_t max_bytes) {
  return Json::parse(serialise(one_line(trim(text).substr(0, max_bytes)))).get<std::string>();
}

Json without_nulls(Json value) {
  if (!value.is_structured()) return value;
  for (auto member = value.begin(); member != value.end();) {
    *member = without_nulls(std::move(*member));
    member = value.is_object() && member->is_null() ? value.erase(member) : std::next(member);
  }
  return value;
}

Json merge_patch(const Json& before, const Json& after) {
  if (!before.is_object() || !after.is_object()) return after;
  Json patch = Json::object();
  for (const auto& [key, value] : before.items())
    if (!after.contains(key)) patch[key] = nullptr;
  for (const auto& [key, value] : after.items())
    if (const Json old = before.value(key, Json()); old != value)
      patch[key] = merge_patch(old, value);
  return patch;
}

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

}  // namespace nimbus
