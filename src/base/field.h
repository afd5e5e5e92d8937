// Reads a JSON or YAML document into types. A Field knows its own path, so every refusal names
// the place: "network.vpcs[1].vni: must be a whole number from 1 to 16777215".
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace nimbus {

using Json = nlohmann::json;

// `value` is the one at fault, or the one that lacks a member.
Failure bad_field(std::string path, const std::string& cause, const Json* value = nullptr);

class Field {
 public:
  // Borrows `value`.
  explicit Field(const Json& value);

  // Keeps the parsed document alive for as long as any Field into it.
  static Field parse_json(std::string_view text);
  // The same, but what is nested too deep reads as null and does not fail the whole document.
  static Field parse_pruned_json(std::string_view text);
  static Field owning(Json value);

  // Absent and null are alike. A member of an absent field is absent.
  explicit operator bool() const { return value_ != nullptr; }
  Field operator[](std::string_view key) const;

  // An absent list or map is empty.
  std::vector<Field> items(size_t limit = std::numeric_limits<size_t>::max()) const;
  std::map<std::string, Field> members() const;
  std::map<std::string, std::string> texts() const;

  // Refuses any other key, since a misspelt one would be ignored.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  // T is a string, a bool or an integer, or has `static T read(const Field&)` or
  // `static Result<T> parse(std::string_view)`.
  template <class T>
  T as() const {
    if constexpr (std::same_as<T, std::string>) {
      return text();
    } else if constexpr (std::same_as<T, bool>) {
      return flag();
    } else if constexpr (std::integral<T>) {
      constexpr uint64_t maximum =
          std::min<uint64_t>(std::numeric_limits<T>::max(), std::numeric_limits<int64_t>::max());
      return static_cast<T>(integer(std::numeric_limits<T>::min(), maximum));
    } else if constexpr (requires { T::read(*this); }) {
      return T::read(*this);
    } else {
      Result<T> parsed = T::parse(text());
      if (!parsed) refuse("{}", parsed.error());
      return std::move(*parsed);
    }
  }

  template <class T>
  T value_or(T fallback) const {
    return *this ? as<T>() : std::move(fallback);
  }

  template <class T>
  std::optional<T> maybe() const {
    return *this ? std::optional(as<T>()) : std::nullopt;
  }

  template <class T>
  std::vector<T> list(size_t limit = std::numeric_limits<size_t>::max()) const {
    return each([](const Field& item) { return item.as<T>(); }, limit);
  }

  template <class Reader>
  auto each(Reader read, size_t limit = std::numeric_limits<size_t>::max()) const {
    std::vector<std::invoke_result_t<Reader, const Field&>> values;
    for (const Field& item : items(limit)) values.push_back(read(item));
    return values;
  }

  template <std::integral T>
  T in_range(T minimum, T maximum) const {
    return static_cast<T>(integer(static_cast<int64_t>(minimum), static_cast<int64_t>(maximum)));
  }

  // The enumerator whose position in `names` holds this field's text.
  template <class Enum>
  Enum one_of(std::span<const std::string_view> names) const {
    return static_cast<Enum>(position_in(names));
  }

  std::string text() const;
  std::string text_or_empty() const { return *this ? text() : std::string(); }
  const Json& json() const;

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    throw bad_field(path(), fmt::format(cause, std::forward<Args>(args)...), nearest_);
  }

 private:
  Field holding(const Json& value) const;
  std::string path() const;
  bool flag() const;
  int64_t integer(int64_t minimum, int64_t maximum) const;
  size_t position_in(std::span<const std::string_view> names) const;

  const Json* value_;
  // A path is worked out only for a refusal: that of `nearest_`, and then the absent keys.
  const Json* root_;
  const Json* nearest_;
  std::string absent_;
  std::shared_ptr<const Json> document_;
};

}  // namespace nimbus
