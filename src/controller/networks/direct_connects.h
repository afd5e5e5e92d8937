// Turns DirectConnects into Bindings of edges. The platform's pass plans those, since tenants share
// an edge. They end in two steps, as an attachment's do.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

// It also tells the hosts in scope what their VPCs reach by them.
void plan_direct_connects(const World& world, DpuPlan& plan);

std::map<Name, api::DirectConnect::Status> plan_direct_connect_statuses(const World& world);

bool is_on_an_edge(const api::DirectConnect& link, const World& world);

// By DirectConnect, what the edges have been told to expect behind the routers of a VPC in scope.
std::map<std::string, std::vector<Prefix>> connected_prefixes(const Name& vpc, const World& world);

// Its link's subnets, and what its router may announce.
std::vector<Prefix> prefixes_behind(const config::Interface& link);

}  // namespace nimbus::controller
