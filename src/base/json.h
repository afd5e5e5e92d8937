// For source files that write JSON. Headers, and files that only read, use the lighter field.h.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/field.h"

namespace nimbus {

// Compact, on one line. Bytes that are not UTF-8 are replaced, never fatal.
std::string serialise(const Json& value);

// Drops the members that are null, at any depth.
Json without_nulls(Json value);

// The JSON merge patch (RFC 7386) that turns one object into the other.
Json merge_patch(const Json& before, const Json& after);

template <class Range, class Writer>
Json json_list(const Range& items, Writer write) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(write(item));
  return list;
}

// The rest is for generated readers and writers.

inline constexpr size_t no_limit = std::numeric_limits<size_t>::max();

std::vector<Field> items_of(const Field& list, size_t min, size_t max);
std::map<std::string, Field> members_of(const Field& map, size_t max);

// Leaves out what is null.
void put(Json& object, const char* key, Json value);

template <class Map, class Writer>
Json json_map(const Map& members, Writer write) {
  Json map = Json::object();
  for (const auto& [key, member] : members) map[key] = write(member);
  return map;
}

template <class T, size_t Count>
struct EnumNames {
  std::array<std::string_view, Count> names;
  std::array<T, Count> values;

  T read(const Field& field) const { return values[field.one_of<size_t>(names)]; }
  std::string_view name_of(const T& value) const {
    return names.at(size_t(std::ranges::find(values, value) - values.begin()));
  }
};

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
