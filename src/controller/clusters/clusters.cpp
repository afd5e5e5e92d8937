#include "controller/clusters/clusters.h"

#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

std::optional<Ready> check_prefixes(const api::Cluster::PrefixNames& names, Family family,
                                    const api::Vpc& vpc) {
  const char* suffix = family == Family::v4 ? "" : "V6";
  std::vector<std::pair<const char*, std::string>> named{{"podCidrName", names.pods},
                                                         {"serviceCidrName", names.services}};
  for (const std::string& name : names.load_balancers)
    named.emplace_back("internalLbCidrNames", name);
  const char* version = family == Family::v4 ? "IPv4" : "IPv6";
  for (const auto& [field, name] : named) {
    const api::VpcPrefix* prefix = vpc.prefix(name);
    if (prefix == nullptr || prefix->value.family() != family)
      return not_ready("PrefixNotFound", "spec.{}{}: VPC {} has no {} prefix named '{}'; add one",
                       field, suffix, vpc.meta.id.name, version, name);
    if (!prefix->is_routed() && name != names.services)
      return not_ready("PrefixNotRouted", "spec.{}{}: '{}' is a SERVICE prefix; name another",
                       field, suffix, name);
  }
  for (const api::HostPrefix& host : vpc.host_prefixes())
    if (host.type == api::HostPrefix::Type::primary &&
        std::ranges::count(host.prefixes, family, &Prefix::family) == 0)
      return not_ready("NoNodeAddresses", "spec.vpc: {} gives its hosts no {} address; use another",
                       vpc.meta.id.name, version);
  return std::nullopt;
}

Ready cluster_readiness(const api::Cluster& cluster, const World& world, const Observed& observed) {
  if (cluster.meta.deleting) return not_ready("Deleting", "waiting for its Machines to leave");
  const api::ControlPlaneStatus& hosted = cluster.status.control_plane;
  if (cluster.is_hosted() && hosted.observed_generation != cluster.meta.generation)
    return {cluster.status.ready.ok, "Applying", "updating its control plane"};
  if (cluster.is_hosted() && !hosted.ready.ok) return hosted.ready;
  if (const auto problem = network_obstacle(cluster, world)) return *problem;
  if (!cluster.spec.image.empty() && world.images.find(cluster.spec.image) == nullptr)
    return image_not_found(cluster.spec.image, world);
  const auto view = observed.clusters.find(cluster.meta.id);
  if (view == observed.clusters.end())
    return cluster.status.ready.ok ? cluster.status.ready : not_ready("Applying", "calling it");
  if (!view->second.problem.empty()) return not_ready("Unreachable", "{}", view->second.problem);
  if (cluster.is_hosted() && hosted.ready.reason != "Running") return hosted.ready;
  return is_ready("Reachable", "Machines can join it");
}

}  // namespace

std::optional<Ready> network_obstacle(const api::Cluster& cluster, const World& world) {
  const api::Vpc* vpc = world.vpcs.find(cluster.vpc_id());
  if (vpc == nullptr || vpc->meta.deleting) return vpc_not_found(cluster.vpc_id());
  if (auto problem = check_prefixes(cluster.spec.v4, Family::v4, *vpc)) return problem;
  return cluster.spec.is_dual_stack() ? check_prefixes(cluster.spec.v6, Family::v6, *vpc)
                                      : std::nullopt;
}

int machines_in(const api::Cluster& cluster, const World& world) {
  int count = 0;
  for (const api::Machine& machine : world.machines_in_scope())
    if (machine.status.holder.cluster_id() == cluster.meta.id) ++count;
  return count;
}

api::Cluster::Status cluster_status(const api::Cluster& cluster, const World& world,
                                    const Observed& observed) {
  return {cluster_readiness(cluster, world, observed),
          machines_in(cluster, world),
          cluster.status.pools,
          cluster.status.load_balancers,
          cluster.status.backend_ports,
          cluster.status.control_plane};
}

}  // namespace nimbus::controller
