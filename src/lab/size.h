// How large a lab is, how much memory that takes, and how much there is.
#pragma once

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace nimbus::lab {

inline constexpr int usual_machines = 4;
inline constexpr int max_machines = 32;
inline constexpr int max_edges = 2;
inline constexpr int vm_mebibytes = 2560;

struct Size {
  int machines = usual_machines;
  int vms = 0;  // The first so many.
  int edges = 1;
  // Only the hardware and the management cluster, with nothing declared.
  bool is_bare = false;
  bool offloads = false;  // Each DPU has the model of an embedded switch, and a crypto device.
  std::string vendor = "mixed";  // Of the hosts' BMCs.

  bool is_vm(int machine) const { return machine <= vms; }
  // With VMs, each DPU's drive holds the reference image, and drives are in memory.
  long mebibytes() const {
    return 1600L + 200L * edges + (vms > 0 ? 800L : 400L) * machines + (vm_mebibytes + 500L) * vms;
  }
};

inline long available_mebibytes() {
  for (const std::string& line : split(read_file("/proc/meminfo"), '\n'))
    if (line.starts_with("MemAvailable:")) return std::stol(split(line, ':').back()) / 1024;
  fail("/proc/meminfo does not say how much memory is available");
}

}  // namespace nimbus::lab
