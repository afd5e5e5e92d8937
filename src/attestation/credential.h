// Credential activation (TPM 2.0 Part 1, §24). Only the TPM that has an endorsement key can open a
// credential, and it does so only if the attestation key that is named in it is its own too.
#pragma once

#include "attestation/keys.h"

namespace nimbus::attestation {

struct Credential {
  std::string blob;  // The content of a TPM2B_ID_OBJECT.
  std::string seed;  // The content of a TPM2B_ENCRYPTED_SECRET.
};

// What TPM2_MakeCredential does, with no TPM. The keys are TPM2B_PUBLICs.
Credential make_credential(std::string_view endorsement_key, std::string_view attestation_key,
                           std::string_view secret);

// What both sides work out from the ephemeral key in a Credential's seed, and the endorsement key.
class CredentialCipher {
 public:
  // `own` is the one of the two whose private half is known.
  CredentialCipher(const Key& own, const TPMS_ECC_POINT& ephemeral,
                   const TPMS_ECC_POINT& endorsement, std::string_view attestation_key);

  std::string crypt(std::string_view bytes, bool encrypts) const;
  std::string mac_of(const std::string& encrypted) const;

 private:
  std::string name_;  // The attestation key's.
  std::string seed_;
};

}  // namespace nimbus::attestation
