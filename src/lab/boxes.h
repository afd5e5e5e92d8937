// Makes boxes out of namespaces, and steps into them. All of it needs the lab's mount namespace.
#pragma once

#include "lab/blueprint.h"

namespace nimbus::lab {

void build(const Blueprint& blueprint);

// There is no way back, so call these in a process of their own.
void enter_network_of(const std::string& box);
void enter_box(const std::string& box, const std::vector<std::string>& scratch = {});

void run_in_box(const std::string& box, const Command& command);

}  // namespace nimbus::lab
