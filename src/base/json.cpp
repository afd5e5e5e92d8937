#include "base/json.h"

namespace nimbus {

std::string serialise(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json without_nulls(Json value) {
  if (!value.is_structured()) return value;
  for (auto member = value.begin(); member != value.end();) {
    *member = without_nulls(std::move(*member));
    member = value.is_object() && member->is_null() ? value.erase(member) : std::next(member);
  }
  return value;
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
