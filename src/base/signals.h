// Turns signals into a flag and a notifier, so that programs act on them in their own loop.
#pragma once

#include "base/notifier.h"

namespace nimbus::signals {

// Catches SIGINT, SIGTERM, SIGHUP and SIGCHLD from now on, and returns the notifier that they wake.
const Notifier& catch_all();

bool stop_requested();

// Whether SIGHUP came since the last call.
bool take_reload_request();

}  // namespace nimbus::signals
