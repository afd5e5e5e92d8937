// Maintenances. One moves its Machines by the same requests as `nimbus machine triage` and
// `onboard`.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

struct MaintenancePlan {
  api::Maintenance::Status status;
  std::map<std::string, std::string> requests;  // By Machine. They follow from the stored status.
  bool has_machines = false;  // Some that it has taken out are yet to be sent back.
};

MaintenancePlan plan_maintenance(const api::Maintenance& maintenance, const World& world,
                                 const Observed& observed, WallTime now);

}  // namespace nimbus::controller
