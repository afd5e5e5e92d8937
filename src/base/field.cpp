#include "base/field.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace nimbus {

Field::Field(const Json& value) : value_(value.is_null() ? nullptr : &value) {}

Field Field::parse_json(std::string_view text) {
  if (text.size() > largest_document)
    fail("the document is larger than the limit of {} MiB", largest_document >> 20);
  try {
    return owning(Json::parse(text));
  } catch (const Json::exception& problem) {
    const std::string_view cause = problem.what();
    fail("not valid JSON: {}", cause.substr(cause.find("] ") + 2, 300));
  }
}

Field Field::owning(Json value) {
  auto document = std::make_shared<const Json>(std::move(value));
  Field root(*document);
  root.document_ = std::move(document);
  return root;
}

Field Field::child(const Json* value, std::string path) const {
  Field field = *this;
  field.value_ = value != nullptr && !value->is_null() ? value : nullptr;
  field.path_ = std::move(path);
  return field;
}

Field Field::operator[](std::string_view key) const {
  std::string path = path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
  if (!*this) return child(nullptr, std::move(path));
  if (!value_->is_object()) refuse("must be a map of keys to values");
  const auto found = value_->find(key);
  return child(found == value_->end() ? nullptr : &*found, std::move(path));
}

std::vector<Field> Field::items(size_t limit) const {
  std::vector<Field> fields;
  if (!*this) return fields;
  if (!value_->is_array()) refuse("must be a list");
  if (value_->size() > limit) refuse("has {} items; the limit is {}", value_->size(), limit);
  for (const Json& item : *value_)
    fields.push_back(child(&item, fmt::format("{}[{}]", path_, fields.size())));
  return fields;
}

std::map<std::string, Field> Field::members() const {
  std::map<std::string, Field> fields;
  if (!*this) return fields;
  if (!value_->is_object()) refuse("must be a map of keys to values");
  for (const auto& member : value_->items()) fields.emplace(member.key(), (*this)[member.key()]);
  return fields;
}

std::map<std::string, std::string> Field::texts() const {
  std::map<std::string, std::string> all;
  for (const auto& [key, value] : members()) all[key] = value.text();
  return all;
}

void Field::allow_only(std::initializer_list<std::string_view> keys) const {
  if (!*this) return;
  if (!value_->is_object()) refuse("must be a map with the keys {}", join(keys));
  for (const auto& member : value_->items())
    if (std::ranges::find(keys, member.key()) == keys.end())
      (*this)[member.key()].refuse("unknown key; the keys here are {}", join(keys));
}

const Json& Field::json() const {
  if (!*this) refuse("is required");
  return *value_;
}

std::string Field::text() const {
  // YAML reads a bare 7 as a number even where its author meant a name.
  if (json().is_number_integer()) return value_->dump();
  if (!value_->is_string()) refuse("must be text");
  return value_->get<std::string>();
}

bool Field::flag() const {
  if (!json().is_boolean()) refuse("must be true or false");
  return value_->get<bool>();
}

int64_t Field::integer(int64_t least, int64_t most) const {
  // Templates often quote their numbers.
  const bool is_digits = json().is_string() || value_->is_number_integer();
  const auto number = is_digits ? parse_number<int64_t>(text()) : std::nullopt;
  if (!number || *number < least || *number > most)
    refuse("must be a whole number from {} to {}", least, most);
  return *number;
}

size_t Field::position_in(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, text());
  if (found == names.end()) refuse("'{}' is not one of {}", text(), join(names));
  return static_cast<size_t>(found - names.begin());
}

}  // namespace nimbus
