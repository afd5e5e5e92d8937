#pragma once

#include "agent/sysfs.h"

namespace nimbus::agent {

// What a host's CPUs, DIMMs, GPUs, NICs, InfiniBand ports and drives are, each under a name that
// new firmware does not change. `root` has the directory sys.
std::map<std::string, std::string> find_parts(const Path& root);

}  // namespace nimbus::agent
