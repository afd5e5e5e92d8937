// Chooses Machines that are close to each other, and to those that a cluster has, on the backend
// network: one fabric, then as few superpods, leafgroups and racks for each pool as will do.
#pragma once

#include "api/machine.h"

namespace nimbus::controller {

using Machines = std::vector<const api::Machine*>;

// What an NVL72's Machines have in common; empty if it is not known.
std::string rack_of(const api::Machine& machine);

// Those that may join `neighbours`, since a cluster keeps to one fabric.
Machines on_fabric_of(const Machines& neighbours, const Machines& spares);

// Up to `count` of them, all on one fabric. `members` are those of the neighbours that are the
// pool's.
Machines place(const Machines& spares, const Machines& neighbours, const Machines& members,
               int count);

// All of one rack; or none.
Machines place_rack(const Machines& spares, const Machines& neighbours, int rack_size,
                    int racks_wanted);

}  // namespace nimbus::controller
