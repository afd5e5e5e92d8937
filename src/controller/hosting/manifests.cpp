#include "controller/hosting/manifests.h"

#include "base/yaml.h"

namespace nimbus::controller {
namespace {

Json fill_text(std::string_view text, const Json& values) {
  std::string filled;
  for (size_t start = 0; (start = text.find("{{")) != std::string_view::npos;) {
    const size_t end = text.find("}}", start);
    const Json& value = values.at(text.substr(start + 2, end - start - 2));
    if (filled.empty() && start == 0 && end + 2 == text.size()) return value;
    filled += text.substr(0, start);
    filled += value.is_string() ? value.get<std::string>() : serialise(value);
    text.remove_prefix(end + 2);
  }
  return filled.append(text);
}

// NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as our own files.
Json fill_all(Json part, const Json& values) {
  if (part.is_string()) return fill_text(part.get<std::string>(), values);
  if (part.is_structured())
    for (Json& member : part) member = fill_all(std::move(member), values);
  return part;
}

}  // namespace

Manifests::Manifests(const std::string& name, const std::string& yaml) {
  read_yaml(name, yaml, [&](const Field& root) { all_ = root.json(); });
}

Json Manifests::fill(const std::string& key, const Json& values) const {
  return without_nulls(fill_all(all_.at(key), values));
}

void Manifests::add_to(std::vector<Json>& objects, const std::string& key,
                       const Json& values) const {
  for (Json& object : fill(key, values)) objects.push_back(without_nulls(std::move(object)));
}

}  // namespace nimbus::controller
