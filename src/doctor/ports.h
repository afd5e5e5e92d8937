// A DPU's ports and the card that they are on: what was seen, and what is wrong with it.
#pragma once

#include <map>

#include "config/platform.h"
#include "doctor/finding.h"

namespace nimbus::doctor {

struct Link {
  unsigned mtu = 0;
  bool is_up = false;
  bool has_carrier = false;
  bool has_link_local = false;
  std::string master;       // A Linux bridge or bond.
  std::string ovs_bridge;   // Open vSwitch may hold a port and not be its master.
  std::string pci_address;  // Empty if it has none, or the kernel does not say.
  std::string switch_port;  // Such as p0, pf0 or c1pf0vf2.
};

struct PciFunction {
  bool needs_mlx5 = false;  // It is NVIDIA's, and a port's `device`.
  bool is_bluefield = false;
  std::string driver;
  bool has_verbs = false;
  Result<std::string> switch_mode;  // As devlink names it.
};

// Whatever does not exist is left out.
struct PortFacts {
  std::map<std::string, Link> links;             // By name.
  std::map<std::string, PciFunction> functions;  // By address.
  // What mlxprivhost prints, by the address of each BlueField's first function.
  std::map<std::string, Result<std::string>> privileges;
};

PortFacts examine_ports(const config::Platform& platform);

// What the uplinks must offer.
struct FabricNeeds {
  unsigned mtu = 0;
  bool unnumbered_bgp = false;
};

Findings judge_ports(const config::Platform& platform, const PortFacts& facts, FabricNeeds needs);
Findings judge_card(const PortFacts& facts);

}  // namespace nimbus::doctor
