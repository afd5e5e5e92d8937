// What each tenant is billed for: the Machines that serve it, less those that prefill has replaced.
#pragma once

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

}  // namespace nimbus::controller
