// What each tenant is billed for: the Machines that serve it, less those that prefill has replaced.
#pragma once

#include "api/usage.h"
#include "controller/model/world.h"

namespace nimbus::controller {

struct UsageKind {
  std::string tenant;
  std::string zone;
  std::string instance_type;
  std::string billing_class;  // "reserved" up to its reservation, then "on-demand"; or "spot".

  auto operator<=>(const UsageKind&) const = default;
};

std::map<UsageKind, int> machines_in_use(const World& world);

// The records in nimbus-system that are to be written, by name. A record changes only when the
// Machines in use do, or a month begins, so the time between controllers is counted too.
std::map<std::string, api::UsageRecord::Spec> plan_usage(const World& world,
                                                         const Objects<api::UsageRecord>& stored,
                                                         WallTime now);

}  // namespace nimbus::controller
