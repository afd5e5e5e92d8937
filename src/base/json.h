// For source files that write JSON. Headers, and files that only read, use the lighter field.h.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "base/field.h"

namespace nimbus {

// Compact, on one line. Bytes that are not UTF-8 are replaced, never fatal.
std::string serialise(const Json& value);

// Drops the members that are null, at any depth.
Json without_nulls(Json value);

template <class Range, class Writer>
Json json_list(const Range& items, Writer write) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(write(item));
  return list;
}

}  // namespace nimbus

// Addresses and the like are written as their text.
template <class T>
  requires requires(const T& value) { value.text(); }
struct nlohmann::adl_serializer<T> {
  static void to_json(json& out, const T& value) { out = value.text(); }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    out = value ? json(*value) : json();
  }
};
