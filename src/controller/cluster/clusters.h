// What a Cluster needs in the management cluster: its status, and for each of its Machines a
// block of its Pod prefixes.
#pragma once

#include "controller/machine/observed.h"

namespace nimbus::controller {

int machines_in(const api::Cluster& cluster, const World& world);

// With the pools and load balancers that it had.
api::Cluster::Status cluster_status(const api::Cluster& cluster, const World& world,
                                    const Observed& observed);

// The Cluster that an attachment joins its Machine to, if it is such a one.
const api::Cluster* cluster_of(const api::VpcAttachment& attachment, const World& world);

// Its Pod prefixes, as if they were the VPC's ROUTED ones.
std::vector<api::HostPrefix> pod_prefixes(const api::Cluster& cluster, const api::Vpc& vpc);
std::vector<Prefix> pod_blocks(const api::Cluster& cluster, const config::Interface& interface,
                               const World& world);

// What its Nodes can reach whatever their policies say.
config::Service control_plane_of(const api::Cluster& cluster);

}  // namespace nimbus::controller
