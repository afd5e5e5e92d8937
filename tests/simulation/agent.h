// A host's agent and its TPM, as values. tests/unit/attestation_test.cpp has the real ones.
#pragma once

#include "api/attestation.h"
#include "attestation/keys.h"

namespace nimbus::simulation {

class Agent {
 public:
  api::AgentReply answer(const api::AgentRequest& request) const;

 private:
  std::string activate(const api::AgentRequest& request) const;
  api::Evidence sign(const api::HostReport& report, const std::string& nonce) const;

  attestation::Key endorsement_ = attestation::new_key();
  attestation::Key attestation_ = attestation::new_key();
};

}  // namespace nimbus::simulation
