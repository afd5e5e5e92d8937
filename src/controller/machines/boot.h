// What a host is given to boot, and what a DPU's bundle is given to enrol with.
#pragma once

#include "controller/machines/machine_context.h"
#include "controller/model/world.h"
#include "kube/credentials.h"

namespace nimbus::controller {

// Those of all its host's interfaces, with that one first.
std::vector<Mac> macs_of(const api::Machine& machine, Mac first);

// What the DPU with its primary interface is to serve.
std::optional<api::BootOrder> boot_order(const api::Machine& machine, const World& world);

// Gives each DPU that, and the network settings that have been rolled out to its Machine.
void plan_provisioning(const World& world, DpuPlan& plan);

// Changes with what a bare-metal tenant asks for; empty while there is nothing to boot.
std::string boot_source(const MachineContext& context);

// A bf.cfg, which BlueField's installer runs if it follows the bundle.
std::string bundle_config(const std::string& dpu, const std::string& user,
                          const kube::Credentials& bootstrap);

}  // namespace nimbus::controller
