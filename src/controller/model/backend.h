// What stored objects say of a Machine's back-end ports: which Fabrics cover them, and which
// partitions they are meant to be in.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

bool asks_for_a_partition(const api::Vpc& vpc, const World& world);

// The VPCs whose partitions its ports are to be in. The first one's key goes at index 0.
std::vector<const api::Vpc*> partitioned_vpcs_of(const api::Machine& machine, const World& world);

// Null unless a Fabric with a manager has found it.
const api::Fabric* managed_fabric_of(const api::FabricPort& port, const World& world);
// Of all its ports, each once.
std::vector<const api::Fabric*> managed_fabrics_of(const api::Machine& machine, const World& world);
std::vector<const api::Fabric*> unmanaged_fabrics_of(const api::Machine& machine,
                                                     const World& world);

// One of its back-end ports that no manager has found, in words; empty if it has none.
std::string unmanaged_port_of(const api::Machine& machine, const World& world);

// Why a Fabric keeps it from that tenant; empty if none does.
std::string tenancy_obstacle(const api::Machine& machine, const std::string& tenant,
                             const World& world);

// For a Machine with no BMC, and so no delivery, whose first attachment is its handover.
bool may_be_handed_over(const api::Machine& machine, const World& world);

}  // namespace nimbus::controller
