// All that DPUs are to enforce, in the order in which each part builds on the last.
#pragma once

#include "controller/machines/boot.h"
#include "controller/model/frozen.h"
#include "controller/networks/direct_connects.h"
#include "controller/networks/encryption.h"
#include "controller/networks/firewalls.h"
#include "controller/networks/host_services.h"
#include "controller/networks/internet.h"
#include "controller/networks/peerings.h"

namespace nimbus::controller {

inline Refusals plan_enforcement(const World& world, DpuPlan& plan, WallTime now) {
  Refusals refusals = plan_bindings(world, plan);
  refusals.merge(plan_firewalls(world, plan));
  plan_internet(world, plan, now);
  refusals.merge(plan_host_services(world, plan));
  plan_peerings(world, plan);
  plan_direct_connects(world, plan);
  plan_key_pairs(world, plan);
  plan_provisioning(world, plan);
  keep_frozen_dpus(world, plan);
  return refusals;
}

}  // namespace nimbus::controller
