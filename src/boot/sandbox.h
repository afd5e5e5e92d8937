// The boot server and the BGP speaker read what hostile hosts send, so they give up all that they
// can before they do.
#pragma once

#include <string>

#include "base/fd.h"

namespace nimbus::boot {

// Moves into a network namespace whose one link is the TUN device that this returns.
Fd enter_own_network();

void become_user(const std::string& name);

}  // namespace nimbus::boot
