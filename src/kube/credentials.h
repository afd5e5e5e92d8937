// Where an API server is, and how to prove who we are to it.
#pragma once

#include <string>

namespace nimbus::kube {

struct Credentials {
  std::string server;
  std::string authority_pem;  // Empty: the system's authorities.
  bool skip_verification = false;
  std::string certificate_pem;
  std::string key_pem;
  std::string token;
  std::string token_file;  // Read for each request, since such tokens are rotated.
  std::string default_namespace = "default";
};

// The current context of the first of: `kubeconfig`, $KUBECONFIG, the Pod's service account and
// ~/.kube/config.
Credentials find_credentials(const std::string& kubeconfig);

}  // namespace nimbus::kube
