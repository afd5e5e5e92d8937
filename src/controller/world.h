// Everything that the planners decide from. They are pure: a World goes in, and what should be
// stored comes out.
#pragma once

#include <algorithm>
#include <tuple>

#include "api/dpu.h"
#include "api/firewall.h"
#include "api/inventory.h"
#include "api/public_ip.h"
#include "api/trace.h"
#include "api/vpc.h"
#include "kube/lease.h"

namespace nimbus::controller {

using api::Name;
using api::Objects;
using api::Ready;

// One that is not being released.
struct LiveBinding {
  const api::Dpu& dpu;
  const api::Binding& binding;
};

struct World {
  Objects<api::Zone> zones;
  Objects<api::Machine> machines;
  Objects<api::Dpu> dpus;
  Objects<api::Vpc> vpcs;
  Objects<api::VpcAttachment> attachments;
  Objects<kube::Lease> heartbeats;
  Objects<api::FirewallPolicy> policies;
  Objects<api::RuleSet> rule_sets;
  Objects<api::PublicIp> public_ips;
  Objects<api::Trace> traces;

  const api::Zone* zone(const std::string& name) const {
    return zones.find(api::zone_object_name(name));
  }

  // The write that stores a plan is conditional on the object that we saw.
  int64_t next_generation(const std::string& dpu) const {
    const api::Dpu* stored = dpus.find(dpu);
    return stored == nullptr ? 1 : stored->meta.generation + 1;
  }

  std::vector<LiveBinding> live_bindings() const {
    std::vector<LiveBinding> live;
    for (const api::Dpu& dpu : dpus)
      for (const api::Binding& binding : dpu.spec.bindings)
        if (!binding.releasing) live.push_back({dpu, binding});
    return live;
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

inline Ready vpc_not_found(const Name& vpc) {
  return not_ready("VpcNotFound", "spec.vpc: namespace {} has no VPC named {}; create it",
                   vpc.space, vpc.name);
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
