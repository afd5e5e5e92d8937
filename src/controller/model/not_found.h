// Messages that list names. Tenants may not list Zones or images, so they are told the choices.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Such as "a, b and 3 more".
inline std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t max_named = 20;
  if (names.size() <= max_named) return join(names);
  return fmt::format("{} and {} more", join(std::span(names).first(max_named)),
                     names.size() - max_named);
}

inline std::string choices_among(const std::vector<std::string>& names) {
  return names.empty() ? "the platform team has yet to add any"
                       : "the choices are " + first_few(names);
}

// Newest first, in case not all can be named.
template <class Describe>
std::string image_choices(const World& world, Describe describe) {
  std::vector<std::string> names;
  for (const api::NodeImage* image : oldest_first(world.images))
    if (!is_unreadable(image)) names.insert(names.begin(), describe(*image));
  return choices_among(names);
}

inline std::string image_choices(const World& world) {
  return image_choices(world, [](const api::NodeImage& image) { return image.meta.id.name; });
}

inline Ready image_not_found(const std::string& image, const World& world) {
  return not_ready("ImageNotFound", "spec.image: there is no NodeImage {}; {}", image,
                   image_choices(world));
}

inline Ready zone_not_found(const std::string& zone, const World& world) {
  std::vector<std::string> names;
  for (const api::Zone& one : world.zones) names.push_back(upper_case(one.meta.id.name));
  return not_ready("ZoneNotFound", "spec.zone: there is no Zone {}; {}", zone,
                   choices_among(names));
}

}  // namespace nimbus::controller
