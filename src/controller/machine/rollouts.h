// Decides which Machines may take a new FirmwareBaseline, or their Zone's new network settings.
//
// One canary goes first. Then up to maxUnavailable go at a time, spares before tenants' Nodes. A
// Node that is busy is passed over and takes no place. The first failure stops all that has not
// begun, until the next attempt.
#pragma once

#include "controller/machine/observed.h"

namespace nimbus::controller {

struct RolloutPlan {
  std::map<std::string, api::Update> offers;  // By Machine.
  std::map<std::string, api::RolloutStatus> baselines;
  std::map<std::string, api::RolloutStatus> zones;
};

RolloutPlan plan_rollouts(const World& world, const Observed& observed, WallTime now);

}  // namespace nimbus::controller
