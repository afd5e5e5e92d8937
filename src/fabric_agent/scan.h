// Reads a subnet from its switches and adapters themselves, not from the manager's record of them.
#pragma once

#include "api/subnet.h"
#include "fabric_agent/mads.h"

namespace nimbus::fabric_agent {

// The port that this machine shares with its subnet manager.
struct OwnPort {
  api::Guid guid;
  std::vector<api::PKey> pkeys;
};

// Fails unless the master subnet manager answers, and is on that port.
OwnPort read_own_port(MadPort& port);

struct Scan {
  std::vector<api::SubnetSwitch> switches;  // Without any that left a question unanswered.
  std::vector<api::SubnetLink> links;
  std::vector<api::SwitchPort> disabled;
  std::vector<std::string> hazards;
  std::map<api::Guid, DirectedRoute> routes;  // To each switch.
};

Scan scan(MadPort& port, api::Guid own);

// `reset` takes the link down for a moment, after which the manager sets it up anew.
enum class PortAction : uint8_t { disable, enable, reset };
void act_on(const api::SwitchPort& place, PortAction action, const Scan& last, MadPort& port);

}  // namespace nimbus::fabric_agent
