#pragma once

#include "controller/machines/machine_context.h"
#include "redfish/bmc.h"

namespace nimbus::controller {

// One attempt at Erase. It has the BMC erase each drive that the host's agent has not, such as one
// behind a RAID controller, and is done once every drive on record has been erased by one of them.
Outcome erase_by_bmc(const MachineContext& context, redfish::Bmc& bmc, Json& memo);

}  // namespace nimbus::controller
