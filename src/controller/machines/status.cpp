#include "controller/machines/status.h"

#include "controller/machines/checks.h"
#include "controller/machines/fabric_checks.h"
#include "controller/machines/lifecycle.h"
#include "controller/machines/tracking.h"
#include "controller/machines/verification.h"
#include "controller/model/backend.h"
#include "controller/model/frozen.h"
#include "controller/model/not_found.h"
#include "controller/networks/dpus.h"

namespace nimbus::controller {
namespace {

Ready readiness_of_dpus(const api::Machine& machine, const World& world, WallTime now) {
  for (const api::MachineDpu& dpu : machine.spec.dpus)
    if (const auto trouble = dpu_problem(dpu.name, world, now)) return *trouble;
  return is_ready("DpusReady", "its DPUs are on the fabric");
}

Ready not_passing(const Check& check, size_t which) {
  return not_ready(check.reason.c_str(), "{}: {}", Check::names[which], check.message);
}

std::string obstacle_to_delivery(const MachineContext& context) {
  const api::Machine::Spec& spec = context.machine.spec;
  if (context.status().claim.tenant.empty())
    return fmt::format("spec.tenant: there is no Namespace {}", spec.tenant);
  if (const std::string obstacle = tenancy_obstacle(context.machine, spec.tenant, context.world);
      !obstacle.empty())
    return "spec.tenant: " + obstacle;
  const std::string obstacle = context.obstacle_to({spec.tenant, "", spec.cluster});
  return obstacle.empty() ? "it has yet to be proven, and delivered" : "spec.cluster: " + obstacle;
}

Ready readiness_in_life(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (api::is_parked(status.state))
    return not_ready(status.state == State::fail ? "Failed" : "OutOfService", "it is in {}: {}",
                     name(status.state), status.cause);
  if (!api::is_at_rest(status.state))
    return not_ready("InProgress", "{}: {}{}{}", name(status.state),
                     status.steps.empty() ? status.cause : status.steps.front().text(),
                     status.progress.message.empty() ? "" : ": ", status.progress.message);
  Ready ready = readiness_of_dpus(context.machine, context.world, context.now);
  if (!ready.ok) return ready;
  for (size_t i = 0; i < status.checks.size(); ++i)
    if (!status.checks[i].passes()) return not_passing(status.checks[i], i);
  if (!status.disruption.faults.empty())
    return not_ready("NodeFault", "its Node is cordoned for {}", join(status.disruption.faults));
  if (!status.disruption.held.empty())
    return not_ready("FaultHeld", "its pool's limit holds back the cordon for {}",
                     join(status.disruption.held));
  if (status.state == State::ready && !context.machine.spec.tenant.empty())
    return not_ready("Undelivered", "{}", obstacle_to_delivery(context));
  return ready;
}

// Its fabric checks are the only ones that it has, and only if it has back-end ports.
api::Machine::Status status_without_bmc(api::Machine machine, const World& world,
                                        const Observed& observed, WallTime now) {
  track_fabric_ports(machine, world, observed);
  api::Machine::Status status{
      .ready = readiness_of_dpus(machine, world, now),
      .state = machine.spec.tenant.empty() ? State::ready : State::production,
      .claim = claim_on(machine, world),
      .fabric_ports = machine.status.fabric_ports};
  status.since = status.state == machine.status.state ? machine.status.since : now;
  if (status.fabric_ports.empty() && unmanaged_port_of(machine, world).empty()) return status;

  for (const auto& [which, judge] : {std::pair(Check::fabric_membership, &check_fabric_membership),
                                     {Check::fabric_links, &check_fabric_links}}) {
    Check& check = status.checks[which] = machine.status.checks[which];
    record_finding(judge(machine, world, observed), check, now);
    if (status.ready.ok && !check.passes()) status.ready = not_passing(check, which);
  }
  track_partitions(machine, world, observed);
  status.backend = machine.status.backend;
  return status;
}

std::optional<Ready> zone_problem(const api::Zone& zone, const World& world) {
  if (auto conflict = find_border_conflict(zone, world)) return conflict;
  const auto& foreign = zone.spec.foreign_vteps;
  for (size_t i = 0; i < foreign.size(); ++i) {
    const api::Vpc* vpc = world.vpcs.find(foreign[i].vpc);
    if (vpc == nullptr || world.zone(vpc->spec.zone) != &zone)
      return not_ready(
          "VpcNotFound",
          "spec.foreignVteps[{}]: this Zone has no VPC {}; create it or remove the item", i,
          foreign[i].vpc.text());
    if (world.vpc_of(foreign[i], zone) == nullptr)
      return not_ready("TenantReplaced",
                       "spec.foreignVteps[{}]: it was listed for an earlier Namespace {}; remove "
                       "the item, and add it again if it is meant for this one",
                       i, foreign[i].vpc.namespace_name);
  }
  return std::nullopt;
}

}  // namespace

api::Machine::Status machine_status(const api::Machine& machine, const World& world,
                                    const Observed& observed, const Orders& orders, WallTime now) {
  now = std::chrono::floor<std::chrono::microseconds>(now);  // As it will be read back.
  const api::Zone* zone = world.zone(machine.spec.zone);
  std::optional<Ready> problem;
  if (const std::string error = bmc_address_error(machine); !error.empty())
    problem = not_ready("InvalidBmcAddress", "{}", error);
  if (!problem) problem = find_dpu_conflict(machine, world);
  if (is_frozen(machine, world)) {
    api::Machine::Status kept = machine.status;
    kept.ready = not_ready(
        "Frozen",
        "it is left as it is, since its Zone, its image or a DPU's object cannot be read");
    return kept;
  }
  if (!problem && zone == nullptr) problem = zone_not_found(machine.spec.zone, world);

  // Its life begins only once its DPUs are known to be its own.
  const auto has_no_object = [&](const api::MachineDpu& dpu) { return !world.dpus.find(dpu.name); };
  if (!problem && machine.status.state == State::unknown &&
      std::ranges::any_of(machine.spec.dpus, has_no_object))
    problem = readiness_of_dpus(machine, world, now);

  api::Machine::Status status = machine.status;
  if (!machine.is_managed()) {
    status = status_without_bmc(machine, world, observed, now);
  } else if (zone != nullptr && (!problem || status.state != State::unknown)) {
    MachineContext context{machine, *zone, world, observed, now};
    track_dpus(context);
    track_drives(context);
    track_fabric_ports(context.machine, world, observed);
    context.status().checks = run_checks(context);
    track_partitions(context.machine, world, observed);
    track_verification(context);
    advance(context, orders);
    status = context.status();
    status.ready = readiness_in_life(context);
  }
  if (problem) status.ready = *problem;
  return status;
}

api::Zone::Status zone_status(const api::Zone& zone, api::RolloutStatus rollout,
                              const World& world) {
  if (rollout.ready.ok && rollout.ready.reason != api::rollout_reason::rolling)
    rollout.ready = is_ready("Accepted", "it can take Machines and VPCs");
  rollout.ready = zone_problem(zone, world).value_or(rollout.ready);
  api::Zone::Status status{std::move(rollout)};
  for (const api::ForeignVtep& foreign : zone.spec.foreign_vteps) {
    std::string uid = value_in(zone.status.foreign_vtep_tenants, foreign.key());
    if (uid.empty()) uid = world.tenant(foreign.vpc.namespace_name).uid;
    if (!uid.empty()) status.foreign_vtep_tenants[foreign.key()] = uid;
  }
  return status;
}

}  // namespace nimbus::controller
