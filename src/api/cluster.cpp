#include "api/cluster.h"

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

Name Cluster::vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }

std::string Cluster::attachment_of(const std::string& machine) { return "node-" + machine; }

}  // namespace nimbus::api
