// What the controller can ask of a host's agent. docs/attestation.md has the exchange.
#pragma once

#include "agent/erasing.h"
#include "api/attestation.h"

namespace nimbus::agent {

struct Host {
  Path root = "/";
  std::string tpm = "device:/dev/tpmrm0";
  Runner run = [](const Command& command) { return run_checked(command); };
};

// A failure is reported in the reply.
api::AgentReply perform(const api::AgentRequest& request, const Host& host);

}  // namespace nimbus::agent
