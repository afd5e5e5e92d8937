// The answers to the control socket's `status` and `routes` calls.
#pragma once

#include "dataplane/control/bgp_connection.h"
#include "dataplane/esp/keyring.h"
#include "dataplane/gateway/gateway.h"
#include "dataplane/ports/engine.h"
#include "dataplane/tables/router.h"

namespace nimbus::dataplane {

Json status_report(const Router& router, Engine& engine, const BgpConnection& bgp,
                   const Keyring& keyring, const Gateway& gateway);
// Tries each shape of rule on each port.
Json offload_trials_report(const config::Platform& platform, const EmbeddedSwitch& embedded);
Json routes_report(const Router& router);

}  // namespace nimbus::dataplane
