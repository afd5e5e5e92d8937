#include "api/cluster.h"

#include "api/codecs.h"

namespace nimbus::api {

bool Cluster::Spec::is_dual_stack() const { return !v6.pods.empty(); }

std::vector<std::string> Cluster::Spec::prefix_names() const {
  std::vector<std::string> all;
  for (const PrefixNames* names : {&v4, &v6}) {
    if (names == &v6 && !is_dual_stack()) continue;
    all.insert(all.end(), {names->pods, names->services});
    all.insert(all.end(), names->load_balancers.begin(), names->load_balancers.end());
  }
  return all;
}

IpAndPort Cluster::endpoint() const {
  if (!is_hosted()) return spec.endpoint;
  return {status.control_plane.address.value_or(Ip4()), api_port};
}

std::optional<uint16_t> Cluster::tunnel_port() const {
  return is_hosted() ? hosted_tunnel_port : spec.tunnel_port;
}

const std::string& Cluster::node_version() const {
  const std::string& running = status.control_plane.version;
  return running.empty() ? spec.kubernetes_version : running;
}

void complete_cluster(const Field& /*object*/, Cluster& cluster) {
  if (!cluster.is_hosted() || !cluster.spec.vpc.empty()) return;
  cluster.spec.makes_vpc = true;
  cluster.spec.vpc = cluster.meta.id.name;
  cluster.spec.v4 = {"pods", "services", {"load-balancers"}};
}

Name Cluster::vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }

std::string Cluster::attachment_of(const std::string& machine) { return "node-" + machine; }

}  // namespace nimbus::api
