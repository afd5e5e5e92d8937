// The answers to the control socket's `status` and `routes` calls.
#pragma once

#include "dataplane/control/bgp_connection.h"
#include "dataplane/ports/engine.h"
#include "dataplane/tables/router.h"

namespace nimbus::dataplane {

Json status_report(const Router& router, Engine& engine, const BgpConnection& bgp);
Json routes_report(const Router& router);

}  // namespace nimbus::dataplane
