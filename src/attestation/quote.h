// A quote is a TPM's signed statement of what its PCRs hold.
#pragma once

#include <tss2/tss2_tpm2_types.h>

#include <array>

#include "attestation/event_log.h"

namespace nimbus::attestation {

inline constexpr std::array quoted_pcrs{pcr::firmware, pcr::settings,    pcr::option_roms,
                                        pcr::loaders,  pcr::secure_boot, pcr::files};

struct Quote {
  std::string attest;     // A TPMS_ATTEST.
  std::string signature;  // A TPMT_SIGNATURE.
};

TPML_PCR_SELECTION quoted_selection();

// What a quote holds for its PCRs, if the log is true.
std::string quoted_digest(const EventLog& log);

// Fails with the kind `invalid` unless that key has signed it, for that challenge, and it accounts
// for the whole log. The key is a TPM2B_PUBLIC.
void verify(const Quote& quote, std::string_view attestation_key, std::string_view challenge,
            const EventLog& log);

}  // namespace nimbus::attestation
