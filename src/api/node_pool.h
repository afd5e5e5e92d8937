// A NodePool, which has CoreWeave's group and lives in its tenant's own cluster.
#pragma once

#include "schema/node_pool.h"

namespace nimbus::api {

// As Go writes one: "24h", "1h30m", "1.5s".
std::optional<Duration> parse_duration(std::string_view text);

}  // namespace nimbus::api
