// Turns VPCAttachments into the Bindings of DPUs.
//
// A Binding ends in two steps: it is marked as releasing, and it is removed once its DPU reports
// that generation in force. Until then its interface and addresses go to no one else, and its
// Machine takes no new Binding, so a Machine is never in two tenants' VPCs at once.
#pragma once

#include <functional>

#include "controller/model/world.h"

namespace nimbus::controller {

// Why an attachment has no Binding, or has one that is out of date.
using Refusals = std::map<Name, Ready>;

// The fabric has room for VXLAN around the Zone's MTU. ESP must come out of the hosts' share.
unsigned host_mtu(unsigned mtu, config::EncryptionMode encryption);

// Whether its data plane can take one more, on a VLAN if `is_tagged`.
bool has_room_for_a_binding(const api::Dpu& dpu, const api::Dpu::Spec& planned, bool is_tagged);

Refusals plan_bindings(const World& world, DpuPlan& plan);

// For the planners that come after, which each decide a part of every Binding in scope.
using BindingChange = std::function<void(api::Dpu::Spec&, api::Binding&)>;
void change_live_bindings(const World& world, DpuPlan& plan, const BindingChange& change);

}  // namespace nimbus::controller
