#include "controller/networks/cluster_network.h"

namespace nimbus::controller {

const api::Cluster* cluster_of(const api::VpcAttachment& attachment, const World& world) {
  const api::Machine* machine = world.machines.find(attachment.spec.machine);
  const api::Cluster* cluster =
      machine != nullptr ? world.clusters.find(machine->status.holder.cluster_id()) : nullptr;
  const bool is_its =
      cluster != nullptr && cluster->vpc_id() == attachment.vpc_id() &&
      attachment.meta.id.name == api::Cluster::attachment_of(attachment.spec.machine);
  return is_its ? cluster : nullptr;
}

std::vector<api::HostPrefix> pod_prefixes(const api::Cluster& cluster, const api::Vpc& vpc) {
  std::vector<api::HostPrefix> all;
  const auto add = [&](const std::string& name, unsigned block_length) {
    if (const api::VpcPrefix* pods = vpc.prefix(name))
      all.push_back({name, api::HostPrefix::Type::routed, {pods->value}, block_length});
  };
  add(cluster.spec.v4.pods, 25);
  if (cluster.spec.is_dual_stack()) add(cluster.spec.v6.pods, 64);
  return all;
}

std::vector<Prefix> pod_blocks(const api::Cluster& cluster, const config::Interface& interface,
                               const World& world) {
  std::vector<Prefix> blocks;
  if (const api::Vpc* vpc = world.vpcs.find(cluster.vpc_id()))
    for (const api::HostPrefix& pods : pod_prefixes(cluster, *vpc))
      for (const Prefix& block : interface.routed)
        if (any_contains(pods.prefixes, block)) blocks.push_back(block);
  return blocks;
}

config::Service control_plane_of(const api::Cluster& cluster) {
  const auto [address, port] = cluster.endpoint();
  config::Rule rule{
      .peers = {Prefix::host(address)}, .protocol = Protocol::tcp, .ports = {{port, port}}};
  if (const auto tunnel = cluster.tunnel_port()) rule.ports.push_back({*tunnel, *tunnel});
  if (cluster.is_hosted())
    rule.ports.push_back({api::Cluster::archive_port, api::Cluster::archive_port});
  return {"api-server", rule};
}

}  // namespace nimbus::controller
