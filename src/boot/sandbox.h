// The boot server reads what hostile hosts send, so it gives up all that it can before it does.
#pragma once

#include <string>

#include "base/fd.h"

namespace nimbus::boot {

// Moves into a network namespace whose one link is the TUN device that this returns.
Fd enter_own_network();

void become_user(const std::string& name);

}  // namespace nimbus::boot
