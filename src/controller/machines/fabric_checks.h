// Brings what the fabrics loop has read into a Machine's status: its ports, its place, and the
// checks FabricMembership and FabricLinks. It also does for a Machine with no BMC.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

void track_fabric_ports(api::Machine& machine, const World& world, const Observed& observed);

// These two go after that. Nothing if there is nothing to go by.
std::optional<Check> check_fabric_membership(const api::Machine& machine, const World& world,
                                             const Observed& observed);
std::optional<Check> check_fabric_links(const api::Machine& machine, const World& world,
                                        const Observed& observed);

// And this goes last.
void track_partitions(api::Machine& machine, const World& world, const Observed& observed);

// These say what a step still waits for, and are empty once it may go on. The first is for a
// Machine that has no holder.
std::string unconfirmed_removal(const api::Machine& machine, const World& world,
                                const Observed& observed);
std::string unconfirmed_partitions(const api::Machine& machine, const World& world);

// Since when its Fabrics have let its steps go on; nothing if one does not now.
std::optional<WallTime> fabrics_usable_since(const api::Machine& machine, const World& world,
                                             const Observed& observed);

}  // namespace nimbus::controller
