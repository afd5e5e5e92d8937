// The attachments that Nimbus keeps for each Node: one to its cluster's VPC, and one to each VPC
// that its pool names. They are made with the pool's labels, so a policy that selects those holds
// from the Node's first packet.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

struct AttachmentPlan {
  std::vector<api::VpcAttachment> missing;
  std::vector<api::VpcAttachment> relabelled;
  std::vector<api::Meta> unwanted;  // Ours that have served, and any that has the name of one.
};

AttachmentPlan plan_node_attachments(const World& world, const Observed& observed);

// Those that a pool names, without its cluster's own.
std::vector<std::string> further_vpcs(const api::NodePool& pool, const api::Cluster& cluster);

// Why a Machine is not in all of those yet; empty if it is.
std::string missing_pool_vpc(const api::Machine& machine, const World& world,
                             const Observed& observed);

}  // namespace nimbus::controller
