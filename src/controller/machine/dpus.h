// Gives each DPU that a Machine lists an object, a VTEP and an AS number, and takes them back.
// A Zone's edges get an object too.
#pragma once

#include "controller/world.h"

namespace nimbus::controller {

struct DpuPlan {
  std::map<std::string, api::Dpu::Spec> specs;  // Of every DPU that should exist.
  std::map<std::string, Ready> machine_problems;
  std::map<std::string, Ready> zone_problems;
};

// Leaves bindings as they are.
DpuPlan plan_dpus(const World& world);

}  // namespace nimbus::controller
