// Turns signals into a flag and a doorbell, so that programs act on them in their own loop.
#pragma once

#include "base/doorbell.h"

namespace nimbus::signals {

// Catches SIGINT, SIGTERM, SIGHUP and SIGCHLD from now on, and returns the bell that they ring.
const Doorbell& catch_all();

bool stop_requested();

// Whether SIGHUP came since the last call.
bool take_reload_request();

}  // namespace nimbus::signals
