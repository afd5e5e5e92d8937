// A host's TPM, which is swtpm, and what its firmware would measure into it.
#pragma once

#include "base/process.h"
#include "lab/emulator/loaders.h"

namespace nimbus::lab {

// Its keys outlast a loss of power, and its PCRs do not.
Command software_tpm_command();

// The firmware's versions and variables, and then what was loaded. It leaves the event log where
// the agent looks for it.
void measure_boot(const Loaded& loaded);

}  // namespace nimbus::lab
