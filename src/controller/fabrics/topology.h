// Works out leafgroups and superpods from the cabling.
//
// A Machine has a port on each of several leaf switches, and the Machines that share those leaves
// are a leafgroup. Leafgroups whose leaves have links to the same spine switches are a superpod.
#pragma once

#include "controller/fabrics/cabling.h"

namespace nimbus::controller {

struct Location {
  std::string superpod;
  std::string leafgroup;
  std::string miscabling;  // How it differs from the rest of its leafgroup; empty if it does not.
};

// In the order of cabling.machines.
std::vector<Location> locate_machines(const Cabling& cabling);

}  // namespace nimbus::controller
