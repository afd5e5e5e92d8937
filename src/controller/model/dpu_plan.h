// What every DPU object should hold. Each planner of networks fills in its own part.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

struct DpuPlan {
  std::map<std::string, api::Dpu::Spec> specs;  // Of every DPU in scope that should exist.
  std::set<std::string> out_of_scope;           // These stay as they are stored.
  std::map<std::string, Ready> machine_problems;
  std::map<std::string, Ready> zone_problems;

  bool keeps(const std::string& dpu) const {
    return specs.contains(dpu) || out_of_scope.contains(dpu);
  }
};

}  // namespace nimbus::controller
