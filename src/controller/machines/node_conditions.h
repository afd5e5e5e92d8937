// The conditions by which a Node shows what its Machine is doing. A user's own are left alone.
#pragma once

#include "controller/model/cluster_changes.h"

namespace nimbus::controller {

// Sets them in `change.wanted`, and adds the events that go with them.
void plan_conditions(NodeChange& change, const api::Machine& machine, const ClusterView& view,
                     const World& world, WallTime now);

// An event of both a Node and its pool.
void tell_both(NodeChange& change, bool is_well, const std::string& reason,
               const std::string& message);

}  // namespace nimbus::controller
