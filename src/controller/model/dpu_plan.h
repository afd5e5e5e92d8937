// What the DPU objects in scope should hold. Each planner of networks fills in its own part.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

struct DpuPlan {
  std::map<std::string, api::Dpu::Spec> specs;
  std::set<std::string> removed;
};

}  // namespace nimbus::controller
