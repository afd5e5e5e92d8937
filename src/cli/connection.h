// For the commands that reach a cluster.
#pragma once

#include "base/command_line.h"
#include "kube/client.h"

namespace nimbus::cli {

inline void add_kubeconfig_option(CommandLine& command, std::string& kubeconfig) {
  command.option("--kubeconfig", kubeconfig, "Credentials; $KUBECONFIG by default");
}

// A request for one of Nimbus's resources fails, saying so, if this is not the management cluster.
kube::Client connect(const std::string& kubeconfig);

inline std::string own_namespace(const std::string& kubeconfig) {
  return kube::find_credentials(kubeconfig).default_namespace;
}

}  // namespace nimbus::cli
