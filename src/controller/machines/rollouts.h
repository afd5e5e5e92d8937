// Decides which Machines may take a new FirmwareBaseline, or their Zone's new network settings.
//
// One canary goes first. Then up to maxUnavailable go at a time, spares before tenants' Nodes. A
// Node that is busy is passed over and takes no place, until its tenant reboots it to reconfigure
// it. The first failure stops all that has not begun, until the next attempt.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

struct RolloutPlan {
  std::map<std::string, api::Update> offers;  // By Machine.
  std::map<std::string, api::RolloutStatus> baselines;
  std::map<std::string, api::RolloutStatus> zones;
};

RolloutPlan plan_rollouts(const World& world, const Observed& observed, WallTime now);

// What a rollout under way has for a Machine, and cannot give it while its Node is busy.
struct PendingUpdate {
  const char* reason;
  std::string description;
};
std::optional<PendingUpdate> pending_update(const api::Machine& machine, const World& world);

}  // namespace nimbus::controller
