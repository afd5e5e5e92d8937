// The drives that Linux has found in a host.
#pragma once

#include "agent/sysfs.h"

namespace nimbus::agent {

struct Drive {
  enum class Kind : uint8_t { nvme, ata, other };

  Kind kind{};
  std::string place;  // On its bus. Unlike a device's name, this is the same at each boot.
  std::string model;
  std::string serial;
  uint64_t bytes = 0;
  std::vector<Path> devices;  // An NVMe drive has one for each of its namespaces.
};

// `root` has the directories sys and dev.
std::vector<Drive> find_drives(const Path& root);

}  // namespace nimbus::agent
