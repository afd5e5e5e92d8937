#include "controller/fabrics/fabrics.h"

#include "controller/fabrics/partitions.h"
#include "controller/model/backend.h"

namespace nimbus::controller {
namespace {

void count_members(FabricPlan& plan) {
  std::map<std::string, int> members;  // By the VPC's UID.
  for (const auto& [name, machine] : plan.machines) {
    if (!machine.ports.empty()) ++plan.status.machines;
    for (const std::string& uid : machine.vpc_uids) members[uid] += machine.is_confirmed ? 1 : 0;
  }
  for (api::Fabric::Partition& partition : plan.status.partitions)
    partition.machines = members[partition.vpc_uid];
}

Ready readiness_of(const FabricPlan& plan, int unserved) {
  if (!plan.hazard.empty()) return not_ready("Unsafe", "{}", plan.hazard);
  if (unserved > 0)
    return not_ready("KeysExhausted", "spec.partitionKeys: {} VPCs wait for a key; add more",
                     unserved);
  return is_ready("InForce", "its manager keeps tenants apart");
}

bool takes_a_key_from_the_manager(const api::Fabric::Status& status, const api::Fabric& fabric,
                                  const api::Subnet& subnet) {
  return std::ranges::any_of(status.partitions, [&](const api::Fabric::Partition& partition) {
    const api::Fabric::Partition* stored = fabric.partition_of(partition.vpc_uid);
    return (stored == nullptr || stored->pkey != partition.pkey) &&
           std::ranges::count(subnet.partitions, partition.pkey, &api::SubnetPartition::pkey) > 0;
  });
}

}  // namespace

FabricPlan plan_fabric(const api::Fabric& fabric, const Readings& readings,
                       const std::map<std::string, MachineOnFabric>& before, const World& world) {
  const api::Subnet& subnet = readings.last;
  const Cabling cabling = Cabling::of(fabric, subnet, world);
  const PartitionPlanner partitions(fabric, subnet, cabling, readings.changing, world);
  const LinkChecker links(fabric, cabling, readings.links);
  const std::vector<Location> locations = locate_machines(cabling);

  FabricPlan plan{.changed_ports = partitions.misconfigured(),
                  .hazard = excerpt(join(subnet.hazards, "; "), 900)};
  for (size_t i = 0; const CabledMachine& cabled : cabling.machines) {
    const api::Machine& machine = *cabled.machine;
    const Location& location = locations[i++];
    MachineOnFabric& found = plan.machines[machine.meta.id.name] = {
        machine.meta.uid, machine.status.progress.serial, cabled.unpinned, location.superpod,
        location.leafgroup};
    for (const CabledPort& port : cabled.ports) found.ports.push_back(port.record);
    const auto earlier = before.find(machine.meta.id.name);
    partitions.judge(cabled, earlier != before.end() ? &earlier->second : nullptr, found);
    found.links = links.check(cabled, location);
  }

  int unserved = 0;
  plan.status = {.switches = int(subnet.switches.size()),
                 .partitions = partitions.allocate(unserved),
                 .disabled_ports = cabling.disabled};
  plan.status.ready = readiness_of(plan, unserved);
  count_members(plan);

  // Until a key that is in use is stored, a change would take its partition away.
  if (!takes_a_key_from_the_manager(plan.status, fabric, subnet) &&
      !(plan.changed_ports.empty() && cabling.to_disable.empty() && cabling.to_enable.empty()))
    plan.change = {subnet.reading, partitions.wanted(), cabling.to_disable, cabling.to_enable};
  return plan;
}

api::Fabric::Status status_without_manager(const api::Fabric& fabric, const World& world) {
  api::Fabric::Status status;
  status.ready = fabric.spec.tenancy == api::Fabric::Tenancy::single_tenant
                     ? is_ready("SingleTenant", "its Machines go only to " + fabric.spec.tenant)
                     : is_ready("Shared", "its tenants can reach each other");
  for (const api::Machine& machine : world.machines)
    status.machines += int(std::ranges::count(unmanaged_fabrics_of(machine, world), &fabric));
  return status;
}

}  // namespace nimbus::controller
