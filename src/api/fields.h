// For the source files that read and write statuses.
#pragma once

#include "api/states.h"
#include "base/json.h"
#include "base/time.h"

namespace nimbus::api {

inline WallTime read_time(const Field& field) {
  return parse_timestamp(field.text_or_empty()).value_or(WallTime());
}

inline Json time_json(WallTime time) {
  return time == WallTime() ? Json() : Json(micro_timestamp(time));
}

// The first of `names` is empty, and stands for a field that is absent.
template <class Enum>
Enum read_named(const Field& field, std::span<const std::string_view> names) {
  return field ? field.one_of<Enum>(names) : Enum();
}

inline State read_state(const Field& field) { return read_named<State>(field, state_names); }

// Leaves out what is empty, and is null if all is.
inline Json sparse(std::initializer_list<std::pair<const char*, Json>> members) {
  Json json;
  for (const auto& [key, value] : members)
    if (!value.empty() && value != "") json[key] = value;
  return json;
}

inline Json if_true(bool flag) { return flag ? Json(true) : Json(); }

}  // namespace nimbus::api
