// A host's TPM, through tpm2-tss.
#pragma once

#include <tss2/tss2_esys.h>

#include "attestation/credential.h"
#include "attestation/quote.h"

namespace nimbus::attestation {

class Tpm {
 public:
  // `tcti` says how it is reached, such as "device:/dev/tpmrm0".
  explicit Tpm(const std::string& tcti);

  // These return a TPM2B_PUBLIC.
  std::string endorsement_key();
  std::string attestation_key();

  // Returns the credential's secret.
  std::string activate(const Credential& credential);
  Quote quote(std::string_view challenge);
  void extend(const Event& event);
  // Removes the keys and data that its users have stored in it. Its identity stays.
  void clear();

 private:
  class Handle;

  Handle create_key(const TPM2B_PUBLIC& of_template, std::string* public_key = nullptr);
  Handle authorise_endorsement_key();

  std::shared_ptr<TSS2_TCTI_CONTEXT> tcti_;
  std::shared_ptr<ESYS_CONTEXT> context_;
};

}  // namespace nimbus::attestation
