// The steps that each state takes, in order.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

using Steps = std::vector<api::Step>;

inline Steps operator+(Steps steps, const Steps& more) {
  steps.insert(steps.end(), more.begin(), more.end());
  return steps;
}

Steps program_of(api::State state, const MachineContext& context);

// What follows Attach.
Steps start_host(const api::Holder& holder);

// Restarts the host into its holder's cluster.
Steps boot();

// Takes the power from the host and so from its DPUs, and waits for those to be back. The host's
// firmware will have looked for a network too soon, so it still needs a restart.
Steps cold_cycle(const MachineContext& context);

// From whatever it is in, trusting none of it, to a clean Node of the onboarding cluster.
Steps bring_up(const MachineContext& context);

// For a Node of the onboarding cluster that release d1cc057 had erased, but not attested.
Steps catch_up(const MachineContext& context);

// For a Node that has rebooted by itself, and waits for its seed.
Steps rejoin();

// These take a Machine that is a Node, and leave it one.
Steps reboot();
Steps cycle_for_settings(const MachineContext& context);
Steps reflash();

// What UpdateFirmware and ApplySettings turn into, once the parts' inventories are read.
Steps flashes_for(const MachineContext& context);
Steps restart_for_settings(const MachineContext& context);

// Writes all the firmware that the host measures, whatever its version, and attests it again.
Steps rewrite_firmware(const MachineContext& context);
// The component of that Attest.
inline constexpr const char* rewritten_firmware = "firmware";

}  // namespace nimbus::controller
