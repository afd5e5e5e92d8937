// The Secrets that a hosted control plane's programs are given: their certificates and configs.
#pragma once

#include "controller/hosting/control_plane.h"

namespace nimbus::controller {

// A stored certificate is kept until two thirds of its life have passed, or it names the wrong
// hosts.
std::vector<Json> plan_secrets(const ControlPlane& plane, const api::HostedKeys& keys,
                               WallTime now);

Json secret_manifest(const std::string& name, const kube::SecretData& data);

// By which the controller is the cluster's admin. Empty until those Secrets are stored.
std::string admin_kubeconfig(const ControlPlane& plane);

}  // namespace nimbus::controller
