// Where an API server is, and how to prove who we are to it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace nimbus::kube {

// A program that prints credentials, as a kubeconfig's `exec` names one.
struct ExecPlugin {
  std::vector<std::string> command;
  std::vector<std::string> variables;  // NAME=VALUE.
  std::string api_version;
  std::string install_hint;
  bool may_prompt = true;
  bool wants_cluster = false;
};

struct Credentials {
  std::string server;
  std::string authority_pem;  // Empty: the system's authorities.
  bool skip_verification = false;
  std::string certificate_pem;
  std::string key_pem;
  std::string token;
  // These are read for each request, since what they hold is rotated.
  std::string token_file;
  std::string identity_file;  // A certificate and its key.
  std::string default_namespace = "default";
  std::string server_name;  // What the server's certificate says, if not its host.
  std::string proxy;
  std::optional<ExecPlugin> plugin;
};

// The current context of the first of: `kubeconfig`, $KUBECONFIG, the Pod's service account and
// ~/.kube/config.
Credentials find_credentials(const std::string& kubeconfig);

// From a kubeconfig that came from elsewhere, and so may name no file or program of ours.
Credentials parse_kubeconfig(const std::string& name, const std::string& text);

struct Context {
  std::string name;  // Also of its cluster and its user.
  Credentials credentials;
};

// The first is the current one.
std::string write_kubeconfig(const std::vector<Context>& contexts);
inline std::string write_kubeconfig(const Credentials& credentials, const std::string& name) {
  return write_kubeconfig({{name, credentials}});
}

}  // namespace nimbus::kube
