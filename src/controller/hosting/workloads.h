// The objects that make up a hosted control plane, but for its Secrets.
#pragma once

#include "base/json.h"
#include "controller/hosting/control_plane.h"

namespace nimbus::controller {

// Its Secrets must be stored. Whatever else it has is to be deleted.
std::vector<Json> plan_workloads(const ControlPlane& plane);

// With the labels that say whose it is, and its own digest.
Json stamped(Json manifest, const api::Cluster& cluster);
std::string digest_of(const Json& stamped_manifest);

// By the name of each Service that has one.
std::map<std::string, Ip4> service_addresses(const ControlPlane& plane);

}  // namespace nimbus::controller
