// The control socket's `trace` call: runs one packet through the workers' own pipeline and state,
// and changes nothing.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

Json trace(const Field& request, const config::Platform& platform, const Tables& tables,
           const OnWorker& on_worker);

}  // namespace nimbus::dataplane
