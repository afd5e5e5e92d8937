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

}  // namespace nimbus
