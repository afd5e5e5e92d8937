// Plans one Fabric from the last reading of its subnet.
#pragma once

#include "controller/fabrics/links.h"
#include "controller/model/fabric_view.h"

namespace nimbus::controller {

// What is remembered of a Fabric from one reading to the next. None of it is stored.
struct Readings {
  api::Subnet last;
  // The ports that a change has been sent for, until a reading is known to show it.
  std::set<api::Guid> changing;
  LinkHistory links;
};

struct FabricPlan {
  api::Fabric::Status status;
  std::optional<api::SubnetChange> change;
  std::set<api::Guid> changed_ports;
  std::string hazard;
  std::map<std::string, MachineOnFabric> machines;
};

// `before` has the last plan's Machines.
FabricPlan plan_fabric(const api::Fabric& fabric, const Readings& readings,
                       const std::map<std::string, MachineOnFabric>& before, const World& world);

api::Fabric::Status status_without_manager(const api::Fabric& fabric, const World& world);

}  // namespace nimbus::controller
