// How the caller signs in to a hosted cluster.
#pragma once

#include "api/cluster.h"
#include "cli/commands.h"

namespace nimbus::cli {

// A command that takes a hosted Cluster's name, and -n.
CommandLine add_hosted_command(CommandLine& parent, const std::string& name,
                               const std::string& help, kube::Name& cluster);

// Fails unless it is hosted, and has an address. An empty Namespace is the caller's own.
api::Cluster find_hosted_cluster(const kube::Client& client, kube::Name id);

// The platform team gets a certificate for a day, or the archive's own token. Anyone else signs in
// by OIDC.
enum class Door : uint8_t { api_server, archive };
kube::Credentials credentials_for(const kube::Client& client, const api::Cluster& cluster,
                                  Door door);

// Runs kubelogin, which opens a browser when it must.
kube::ExecPlugin oidc_login(const std::string& issuer_url, const std::string& client_id);

}  // namespace nimbus::cli
