// Follows each Trace from DPU to DPU. A DPU is asked by a probe in an annotation, which is no
// change to its config, and answers in its status.
//
// A trace enters only the DPUs of its own tenant, and edges.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

struct TracePlan {
  std::map<std::string, api::Dpu::Probes> probes;  // By DPU.
  std::map<Name, api::Trace::Status> finished;
  std::vector<Name> expired;
};

TracePlan plan_traces(const World& world, WallTime now);

}  // namespace nimbus::controller
