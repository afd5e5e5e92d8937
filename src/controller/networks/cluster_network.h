// What a Cluster needs from its VPC: a block of Pod addresses for each Node, and a way to its API
// server.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// The Cluster that an attachment joins its Machine to, if it is such a one.
const api::Cluster* cluster_of(const api::VpcAttachment& attachment, const World& world);

// Its Pod prefixes, as if they were the VPC's ROUTED ones.
std::vector<api::HostPrefix> pod_prefixes(const api::Cluster& cluster, const api::Vpc& vpc);
std::vector<Prefix> pod_blocks(const api::Cluster& cluster, const config::Interface& interface,
                               const World& world);

// What its Nodes can reach whatever their policies say.
config::Service control_plane_of(const api::Cluster& cluster);

}  // namespace nimbus::controller
