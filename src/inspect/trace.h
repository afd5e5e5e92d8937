// Asks what would become of a packet.
#pragma once

#include "api/operations.h"
#include "inspect/scope.h"

namespace nimbus::inspect {

// The attachment that `spec` names. For a Machine or Node, it is the one whose VPC has the packet's
// source or destination, or else its primary one.
kube::Name find_sender(const kube::Client& client, const Scope& scope,
                       const api::Trace::Spec& spec);

// Makes a Trace in that tenant's namespace, waits for its answer and deletes it.
api::Trace::Status trace(const kube::Client& client, const std::string& namespace_name,
                         const api::Trace::Spec& spec);

}  // namespace nimbus::inspect
