// The data plane's metrics. They come by its own control socket, so a control thread that is stuck
// shows as a failure.
#pragma once

#include "config/control.h"
#include "metrics/observation.h"

namespace nimbus::dataplane {

metrics::Observation observe(const config::DataplaneClient& dataplane);

}  // namespace nimbus::dataplane
