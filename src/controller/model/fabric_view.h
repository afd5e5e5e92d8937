// What has been read of one Fabric that has a manager.
#pragma once

#include "api/machine.h"

namespace nimbus::controller {

// The findings for one Machine's ports there.
struct MachineOnFabric {
  std::string uid;
  int64_t serial = 0;  // Of the stored step that they were planned for.
  std::vector<api::FabricPort> ports;
  std::string superpod;
  std::string leafgroup;

  // What the ports are meant to have.
  std::vector<std::string> vpc_uids;
  std::string keys;  // Says which port is to have which, only to tell a change.
  bool is_confirmed = false;

  api::Check membership;
  api::Check links;

  bool operator==(const MachineOnFabric&) const = default;
};

struct FabricView {
  std::string problem;  // Why its manager cannot be used. It then has no Machines.
  std::string hazard;   // Why it is unsafe.
  WallTime since;       // When it last had either, or refused a change.
  std::map<std::string, MachineOnFabric> machines;
};

}  // namespace nimbus::controller
