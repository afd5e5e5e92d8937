#include "controller/model/backend.h"

namespace nimbus::controller {
namespace {

bool is_on_a_dpu(Mac mac, const api::Machine& machine) {
  return std::ranges::any_of(machine.spec.dpus, [&](const api::MachineDpu& dpu) {
    return std::ranges::count(dpu.interfaces, mac, &api::HostInterface::mac) > 0;
  });
}

}  // namespace

bool asks_for_a_partition(const api::Vpc& vpc, const World& world) {
  if (vpc.spec.infiniband) return *vpc.spec.infiniband;
  std::vector<const api::Cluster*> clusters;
  world.clusters.find_in(vpc.meta.id.namespace_name, clusters);
  return std::ranges::count(clusters, vpc.meta.id, &api::Cluster::vpc_id) > 0;
}

std::vector<const api::Vpc*> partitioned_vpcs_of(const api::Machine& machine, const World& world) {
  std::vector<const api::Vpc*> vpcs;
  // What its last tenant has left on it must not reach the spares.
  const api::MachineStatus& status = machine.status;
  if (machine.is_managed() && !status.holder.is_a_tenant() && !status.host.is_clean()) return vpcs;
  for (const api::MachineDpu& listed : machine.spec.dpus) {
    const api::Dpu* dpu = world.dpus.find(listed.name);
    if (dpu == nullptr || dpu->spec.machine != machine.meta.id.name) continue;
    for (const api::Binding& binding : dpu->spec.bindings) {
      const std::string& tenant = binding.attachment.namespace_name;
      const api::Vpc* vpc = world.vpcs.find(Name{tenant, split(binding.vpc.name, '/').back()});
      if (binding.releasing || !world.holds(tenant, machine) || vpc == nullptr ||
          vpc->meta.uid != binding.vpc_uid)
        continue;
      if (is_unreadable(vpc) ? std::ranges::count(status.backend.vpc_uids, vpc->meta.uid) > 0
                             : asks_for_a_partition(*vpc, world))
        vpcs.insert(binding.interface().primary ? vpcs.begin() : vpcs.end(), vpc);
    }
  }
  return vpcs;
}

const api::Fabric* managed_fabric_of(const api::FabricPort& port, const World& world) {
  const api::Fabric* fabric = world.fabrics.find(port.fabric);
  return fabric != nullptr && (fabric->is_managed() || is_unreadable(fabric)) ? fabric : nullptr;
}

std::vector<const api::Fabric*> managed_fabrics_of(const api::Machine& machine,
                                                   const World& world) {
  std::vector<const api::Fabric*> fabrics;
  for (const api::FabricPort& port : machine.status.fabric_ports)
    if (const api::Fabric* fabric = managed_fabric_of(port, world);
        fabric != nullptr && std::ranges::count(fabrics, fabric) == 0)
      fabrics.push_back(fabric);
  return fabrics;
}

std::vector<const api::Fabric*> unmanaged_fabrics_of(const api::Machine& machine,
                                                     const World& world) {
  std::vector<const api::Fabric*> fabrics;
  for (const api::Fabric& fabric : world.fabrics)
    if (!fabric.is_managed() && !is_unreadable(&fabric) &&
        (value_in(machine.spec.topology, "fabric") == fabric.meta.id.name ||
         (fabric.spec.machines && fabric.spec.machines->selects(machine.meta.labels))))
      fabrics.push_back(&fabric);
  return fabrics;
}

std::string unmanaged_port_of(const api::Machine& machine, const World& world) {
  const auto& ports = machine.status.fabric_ports;
  for (const api::FabricPort& port : ports)
    if (managed_fabric_of(port, world) == nullptr) return "its InfiniBand port " + port.guid.text();
  const std::string flavor = value_in(machine.spec.topology, "flavor");
  if (flavor == "roce") return "its RoCE network";
  if (flavor == "infiniband" && ports.empty())
    return "its InfiniBand ports, whose GUIDs are not known";
  for (const Mac mac : machine.status.host.roce_ports)
    if (flavor != "none" && !is_on_a_dpu(mac, machine)) return "its RoCE port " + mac.text();
  return {};
}

std::string tenancy_obstacle(const api::Machine& machine, const std::string& tenant,
                             const World& world) {
  for (const api::Fabric* fabric : unmanaged_fabrics_of(machine, world))
    if (fabric->spec.tenancy == api::Fabric::Tenancy::single_tenant &&
        fabric->spec.tenant != tenant)
      return fmt::format("its Fabric {} is for one other tenant", fabric->meta.id.name);
  return {};
}

// Its check must be about its present spec, and so about this tenant.
bool may_be_handed_over(const api::Machine& machine, const World& world) {
  const bool has_ports = !machine.spec.fabric_ports.empty() ||
                         !machine.status.fabric_ports.empty() ||
                         !unmanaged_port_of(machine, world).empty();
  return tenancy_obstacle(machine, machine.spec.tenant, world).empty() &&
         (!has_ports || (machine.status.ready.observed_generation == machine.meta.generation &&
                         machine.status.checks[Check::fabric_membership].passes()));
}

}  // namespace nimbus::controller
