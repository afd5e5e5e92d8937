#include "base/field.h"

#include <numeric>
#include <utility>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace nimbus {
namespace {

// Copying, comparing and printing a document all recurse.
constexpr int deepest_json = 128;

// Each list or map that lies just too deep, with all that is in it.
std::vector<std::string_view> parts_too_deep(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  bool in_text = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') in_text = !in_text;
    if (in_text)
      at += letter == '\\' ? 1 : 0;
    else if ((letter == '[' || letter == '{') && depth++ == deepest_json)
      parts.push_back(text.substr(at));
    else if ((letter == ']' || letter == '}') && --depth == deepest_json)
      parts.back().remove_suffix(text.size() - at - 1);
  }
  return parts;
}

Field parse_within_depth(std::string_view text) {
  if (text.size() > largest_document)
    fail("the document is larger than the limit of {} MiB", largest_document >> 20);
  try {
    return Field::owning(Json::parse(text));
  } catch (const Json::exception& problem) {
    const std::string_view cause = problem.what();
    fail("not valid JSON: {}", cause.substr(cause.find("] ") + 2, 300));
  }
}

// Each key has a dot before it.
std::optional<std::string> way_to(const Json* wanted, const Json& from) {
  if (&from == wanted) return "";
  if (!from.is_structured()) return std::nullopt;
  for (const auto& member : from.items())
    if (const auto rest = way_to(wanted, member.value()))
      return (from.is_array() ? "[" + member.key() + "]" : "." + member.key()) + *rest;
  return std::nullopt;
}

// Levenshtein's, in any case.
size_t edits_between(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : lower_case(from)) {
    size_t diagonal = row[0]++;
    for (size_t at = 0; const char other : lower_case(to)) {
      const size_t replaced = diagonal + (letter == other ? 0 : 1);
      diagonal = row[++at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

// A key that is cut short, or lacks a word, is nearer than its edits suggest.
std::string_view nearest(const std::string& key, std::initializer_list<std::string_view> known) {
  const std::string start = lower_case(key.substr(0, 64));
  return std::ranges::min(known, {}, [&](std::string_view name) {
    const size_t edits = edits_between(start, std::string(name));
    const bool is_part = lower_case(std::string(name)).find(start) != std::string::npos;
    return std::pair(edits > 2 && !is_part, edits);
  });
}

}  // namespace

Failure bad_field(std::string path, const std::string& cause, const Json* value) {
  Failure failure(path.empty() ? cause : path + ": " + cause, ErrorKind::bad_field);
  failure.path = std::move(path);
  failure.value = value;
  return failure;
}

Field::Field(const Json& value)
    : value_(value.is_null() ? nullptr : &value), root_(&value), nearest_(&value) {}

Field Field::parse_json(std::string_view text) {
  if (text.size() <= largest_document && !parts_too_deep(text).empty())
    fail("the document is nested deeper than the limit of {}", deepest_json);
  return parse_within_depth(text);
}

Field Field::parse_pruned_json(std::string_view text) {
  const std::vector<std::string_view> parts = parts_too_deep(text);
  if (parts.empty()) return parse_within_depth(text);
  std::string pruned;
  const char* next = text.begin();
  for (const std::string_view part : parts)
    pruned.append(std::exchange(next, part.end()), part.begin()).append("null");
  return parse_within_depth(pruned.append(next, text.end()));
}

Field Field::owning(Json value) {
  auto document = std::make_shared<const Json>(std::move(value));
  Field root(*document);
  root.document_ = std::move(document);
  return root;
}

Field Field::holding(const Json& value) const {
  Field field = *this;
  field.value_ = value.is_null() ? nullptr : &value;
  field.nearest_ = &value;
  return field;
}

std::string Field::path() const {
  const std::string way = way_to(nearest_, *root_).value_or("") + absent_;
  return way.starts_with('.') ? way.substr(1) : way;
}

Field Field::operator[](std::string_view key) const {
  if (*this) {
    if (!value_->is_object()) refuse("must be a map of keys to values");
    if (const auto found = value_->find(key); found != value_->end()) return holding(*found);
  }
  Field absent = *this;
  absent.value_ = nullptr;
  absent.absent_.append(".").append(key);
  return absent;
}

std::vector<Field> Field::items(size_t limit) const {
  std::vector<Field> fields;
  if (!*this) return fields;
  if (!value_->is_array()) refuse("must be a list");
  if (value_->size() > limit) refuse("has {} items; the limit is {}", value_->size(), limit);
  fields.reserve(value_->size());
  for (const Json& item : *value_) fields.push_back(holding(item));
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
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>())
    if (std::ranges::find(keys, key) == keys.end())
      holding(value).refuse("unknown key; the nearest is '{}', of {}", nearest(key, keys),
                            join(keys));
}

const Json& Field::json() const {
  if (!*this) refuse("is required");
  return *value_;
}

std::string Field::text() const {
  // YAML reads a bare 7 as a number even where its author meant a name.
  if (json().is_number_unsigned()) return std::to_string(value_->get<uint64_t>());
  if (value_->is_number_integer()) return std::to_string(value_->get<int64_t>());
  if (!value_->is_string()) refuse("must be text");
  return value_->get<std::string>();
}

bool Field::flag() const {
  if (!json().is_boolean()) refuse("must be true or false");
  return value_->get<bool>();
}

int64_t Field::integer(int64_t minimum, int64_t maximum) const {
  // Templates often quote their numbers.
  const bool is_digits = json().is_string() || value_->is_number_integer();
  const auto number = is_digits ? parse_number<int64_t>(text()) : std::nullopt;
  if (!number || *number < minimum || *number > maximum)
    refuse("must be a whole number from {} to {}", minimum, maximum);
  return *number;
}

size_t Field::position_in(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, text());
  if (found == names.end()) refuse("'{}' is not one of {}", text(), join(names));
  return static_cast<size_t>(found - names.begin());
}

}  // namespace nimbus
