// Which of the things that a host measures as it boots must be known, for it to be trusted.
#pragma once

#include "api/attestation.h"
#include "api/cluster.h"
#include "attestation/event_log.h"

namespace nimbus::controller {

using Measurements = std::vector<api::Measurement>;

// All the code, the secure-boot keys and the boot entries; and with GRUB, the files that it read.
Measurements measurements_in(const attestation::EventLog& log, const api::Bootable& image);

// Those that are not among `known`.
Measurements without(Measurements measured, const Measurements& known);

// Whether new firmware could account for it.
bool is_of_firmware(const api::Measurement& measurement);

// Names each component, for an admin.
std::string describe_unknown(const Measurements& unknown);

// Changes with the version of anything that a host measures.
std::string firmware_digest(const api::Profile& profile);

}  // namespace nimbus::controller
