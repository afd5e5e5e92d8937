// `nimbus kubeconfig`.
#include "cli/sign_in.h"

namespace nimbus::cli {

void add_kubeconfig(CommandLine& root) {
  static kube::Name id;
  add_hosted_command(root, "kubeconfig",
                     "Print a kubeconfig for a hosted cluster, and for its tenant's Namespace", id)
      .action([] {
        const kube::Client client = connect();
        const api::Cluster cluster = find_hosted_cluster(client, id);
        const auto& [tenant, name] = cluster.meta.id;
        kube::Credentials management = own_credentials();
        management.default_namespace = tenant;
        fmt::print("{}",
                   kube::write_kubeconfig({{fmt::format("{}/{}", tenant, name),
                                            credentials_for(client, cluster, Door::api_server)},
                                           {tenant, management}}));
      });
}

}  // namespace nimbus::cli
