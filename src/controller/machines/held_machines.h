// What each tenant is shown of the Machines that it holds.
#pragma once

#include "api/reports.h"
#include "controller/model/world.h"

namespace nimbus::controller {

// By tenant, those that differ from what is stored.
std::map<std::string, api::HeldMachines> plan_held_machines(
    const World& world, const Objects<api::HeldMachines>& stored);

}  // namespace nimbus::controller
