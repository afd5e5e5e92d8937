// PowerRequests. The power loop accepts or refuses each, and a Machine takes up those that have
// been accepted, one at a time.
#pragma once

#include "controller/machines/remedies.h"

namespace nimbus::controller {

// What a request's status should be. One that has ended stays as it is.
Ready judge_power_request(const api::PowerRequest& request, const World& world);

// Nothing until the last that it took up has been told how it ended.
const api::PowerRequest* next_power_request(const api::Machine& machine, const World& world);

Remedy way_to_power(const MachineContext& context, api::PowerAction action);

}  // namespace nimbus::controller
