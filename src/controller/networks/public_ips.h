// Gives PublicIPs their addresses, and decides which attachment has which.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// By attachment. Of several that name one, the one that is there stays; or else the oldest wins.
std::map<Name, const api::PublicIp*> choose_public_ips(const World& world);

std::map<Name, api::PublicIp::Status> plan_public_ip_statuses(const World& world, WallTime now);

}  // namespace nimbus::controller
