// A Machine's checks. Each compares what is observed with what the Machine
// has been given, never with what it has yet to be given, so waiting for a rollout is not drift.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

// A check that has nothing to go by keeps its last result.
api::Checks run_checks(const MachineContext& context);

void record_finding(std::optional<Check> found, Check& stored, WallTime now);

// Of the host and its DPUs, all of which must have an inventory.
redfish::Facts parts_in(const MachineContext& context);

// Those that its agent has found, under the names that parts_in gives them.
redfish::Facts parts_in_host(const redfish::Facts& reported);

// The first firmware that the part has in another version than its profile's, in words; empty if
// there is none. Its inventory must have been read.
std::string wrong_version_on(const MachineContext& context, const std::string& part);

}  // namespace nimbus::controller
