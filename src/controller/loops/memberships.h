// The step that stores Memberships, which a recovery needs as well as the networks loop.
#pragma once

#include "controller/networks/memberships.h"
#include "controller/runtime/batch.h"

namespace nimbus::controller {

// Stores the Memberships of the VPCs in scope and, if asked, those of the Zones. Returns the
// attachments that are left out of one, because it cannot be written.
Refusals store_memberships(Pass& pass, const std::function<World()>& read_world,
                           NewcomerPace& newcomers, bool of_zones_too);

}  // namespace nimbus::controller
