// What every DPU object should hold. Each planner of networks fills in its own part.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

struct DpuPlan {
  std::map<std::string, api::Dpu::Spec> specs;  // Of every DPU that should exist.
  std::map<std::string, Ready> machine_problems;
  std::map<std::string, Ready> zone_problems;
};

}  // namespace nimbus::controller
