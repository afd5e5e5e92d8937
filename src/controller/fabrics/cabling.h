// Matches Machines' ports with the links that a manager reports.
//
// A host can give its adapter any GUID, but cannot move its cable. So each GUID is pinned to the
// switch port where it was found. The pin follows a GUID that an admin moves, but never to the
// switch port of a host that may be running a tenant's software.
#pragma once

#include "api/subnet.h"
#include "controller/model/world.h"

namespace nimbus::controller {

struct CabledPort {
  api::FabricPort record;                  // As it is to be stored.
  const api::SubnetLink* link = nullptr;   // On its own switch port, whatever GUID that shows.
  const api::SubnetLink* stray = nullptr;  // One that shows its GUID on another.
  bool may_have_keys = false;
};

struct CabledMachine {
  const api::Machine* machine;
  std::vector<CabledPort> ports;
  std::vector<api::FabricPort> unpinned;  // Those whose GUID another Machine now has.
};

struct Cabling {
  std::vector<CabledMachine> machines;
  std::map<api::Guid, const api::SubnetSwitch*> switches;
  // As the Fabric's status is to list them, and what that calls for now.
  std::vector<api::Fabric::DisabledPort> disabled;
  std::vector<api::SwitchPort> to_disable;
  std::vector<api::SwitchPort> to_enable;

  static Cabling of(const api::Fabric& fabric, const api::Subnet& subnet, const World& world);

  // Its own name, or its GUID if it has none.
  std::string name_of(api::Guid of_switch) const;
};

}  // namespace nimbus::controller
