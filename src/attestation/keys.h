// The two keys by which a host's TPM is known. Both are on the curve P-256, and are derived from a
// seed that never leaves the TPM, so nothing needs storing in it.
#pragma once

#include <openssl/evp.h>

#include "attestation/structures.h"
#include "base/owned.h"

namespace nimbus::attestation {

using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

// The endorsement key is the TPM's identity, and only decrypts (TCG EK Credential Profile, L-2).
TPM2B_PUBLIC endorsement_key_template();
// The attestation key is restricted, so it signs only what the TPM itself has produced.
TPM2B_PUBLIC attestation_key_template();

// From a TPM2B_PUBLIC. It fails with the kind `invalid` unless that was made from `of_template`.
TPMS_ECC_POINT public_point(std::string_view key, const TPM2B_PUBLIC& of_template);

Key key_at(const TPMS_ECC_POINT& point);
TPMS_ECC_POINT point_of(const Key& key);
Key new_key();

}  // namespace nimbus::attestation
