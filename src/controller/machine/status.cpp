#include "controller/machine/status.h"

namespace nimbus::controller {
namespace {

Ready machine_readiness(const api::Machine& machine, const DpuPlan& plan, const World& world,
                        WallTime now) {
  if (plan.machine_problems.contains(machine.meta.id.name))
    return plan.machine_problems.at(machine.meta.id.name);
  for (const api::MachineDpu& listed : machine.spec.dpus) {
    const api::Dpu* dpu = world.dpus.find(listed.name);
    const kube::Lease* heartbeat = world.heartbeats.find({api::heartbeat_namespace, listed.name});
    if (dpu == nullptr || dpu->status.ready.reason.empty() || heartbeat == nullptr)
      return not_ready("DpuSilent", "the operator of {} has not reported yet", listed.name);
    if (!heartbeat->is_live(now))
      return not_ready("DpuSilent", "the operator of {} has been silent since {}", listed.name,
                       timestamp(heartbeat->renewed));
    const Ready& ready = dpu->status.ready;
    if (!ready.ok && ready.reason != api::dpu_reason::applying)
      return not_ready("DpuNotReady", "{}: {}", listed.name, ready.message);
  }
  return is_ready("DpusReady", "its DPUs are on the fabric");
}

}  // namespace

api::Machine::Status machine_status(const api::Machine& machine, const DpuPlan& plan,
                                    const World& world, WallTime now) {
  return {machine_readiness(machine, plan, world, now),
          machine.spec.tenant.empty() ? "ready" : "production"};
}

api::Zone::Status zone_status(const api::Zone& zone, const DpuPlan& plan, const World& world) {
  if (plan.zone_problems.contains(zone.meta.id.name))
    return {plan.zone_problems.at(zone.meta.id.name)};
  const auto& foreign = zone.spec.foreign_vteps;
  for (size_t i = 0; i < foreign.size(); ++i) {
    const api::Vpc* vpc = world.vpcs.find(foreign[i].vpc);
    if (vpc == nullptr || world.zone(vpc->spec.zone) != &zone)
      return {
          not_ready("VpcNotFound",
                    "spec.foreignVteps[{}]: this Zone has no VPC {}; create it or remove the item",
                    i, foreign[i].vpc.text())};
  }
  return {is_ready("Accepted", "it can take Machines and VPCs")};
}

}  // namespace nimbus::controller
