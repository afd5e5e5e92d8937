// Pairs hosts with their DPUs, and writes each pair as a Machine.
#pragma once

#include "api/machine.h"
#include "base/json.h"
#include "discovery/probe.h"

namespace nimbus::discovery {

// A FirmwareBaseline can select by it.
inline constexpr const char* model_label = "nimbus.dev/model";

// What the Machines have in common. A Target's own rack and instance type come first.
struct Site {
  std::string zone;
  std::string instance_type;
  std::string rack;
};

struct Manifests {
  std::vector<Json> objects;  // Machines, each after any Secrets that it needs.
  std::vector<std::string> notes;
  std::vector<std::string> problems;

  std::string yaml() const;
};

// A server that is one of `registered` is left out, as registering it again would erase it.
Manifests manifests_for(const std::vector<Device>& devices, const Site& site,
                        const api::Objects<api::Machine>& registered);

}  // namespace nimbus::discovery
