// Everything that the planners decide from. They are pure: a World goes in, and what should be
// stored comes out.
#pragma once

#include <algorithm>
#include <tuple>

#include "api/dpu.h"
#include "api/inventory.h"
#include "api/vpc.h"
#include "kube/lease.h"

namespace nimbus::controller {

using api::Name;
using api::Objects;
using api::Ready;

struct World {
  Objects<api::Zone> zones;
  Objects<api::Machine> machines;
  Objects<api::Dpu> dpus;
  Objects<api::Vpc> vpcs;
  Objects<api::VpcAttachment> attachments;
  Objects<kube::Lease> heartbeats;

  const api::Zone* zone(const std::string& name) const {
    return zones.find(api::zone_object_name(name));
  }
};

template <class... Args>
Ready not_ready(const char* reason, fmt::format_string<Args...> message, Args&&... args) {
  return {.reason = reason, .message = fmt::format(message, std::forward<Args>(args)...)};
}

inline Ready is_ready(std::string reason, std::string message) {
  return {.ok = true, .reason = std::move(reason), .message = std::move(message)};
}

inline Ready zone_not_found(const std::string& zone) {
  return not_ready("ZoneNotFound", "spec.zone: there is no Zone {}; name one that exists", zone);
}

// First come, first served, wherever objects compete.
template <class T>
std::vector<const T*> oldest_first(const Objects<T>& objects) {
  std::vector<const T*> sorted;
  for (const T& object : objects) sorted.push_back(&object);
  std::ranges::sort(
      sorted, {}, [](const T* object) { return std::tie(object->meta.created, object->meta.id); });
  return sorted;
}

}  // namespace nimbus::controller
