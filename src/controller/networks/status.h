// The statuses of VPCs, which hold their VNIs, and of attachments.
#pragma once

#include "controller/networks/bindings.h"

namespace nimbus::controller {

// What `kubectl apply` could not know: whether a prefix overlaps the Zone's default host prefix.
std::optional<Ready> find_overlap(const api::Vpc& vpc);

Ready binding_readiness(const api::Binding& binding, const api::Dpu& dpu);

std::map<Name, api::Vpc::Status> plan_vpc_statuses(const World& world, WallTime now);

std::map<Name, api::VpcAttachment::Status> plan_attachment_statuses(const World& world,
                                                                    const Refusals& refusals);

}  // namespace nimbus::controller
