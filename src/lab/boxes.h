// Makes boxes out of namespaces, and steps into them. All of it needs the lab's mount namespace.
#pragma once

#include "lab/blueprint.h"

namespace nimbus::lab {

void build(const Blueprint& blueprint);

// Raises its links, and does what else it needs before its processes start.
void set_up(const Box& box);

// Ends whatever still runs in it, and makes it anew, with its cables and its drive.
void wipe(const Box& box, const std::vector<Cable>& cables);

// There is no way back, so call these in a process of their own.
void enter_network_of(const std::string& box);
void enter_box(const std::string& box, const std::vector<std::string>& scratch = {});
// Only this process's children are among the host's processes.
void enter_host_of(pid_t first_process);

void set_port(const Box& box, const std::string& port, bool up);

}  // namespace nimbus::lab
