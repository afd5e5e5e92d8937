// The steps that wait for a Machine to join VPCs and their partitions, to leave them, or for its
// DPUs to take new settings.
#include "controller/clusters/attachments.h"
#include "controller/machines/fabric_checks.h"
#include "controller/machines/steps.h"
#include "controller/machines/tracking.h"
#include "controller/networks/status.h"

namespace nimbus::controller {
namespace {

Outcome attach(MachineContext& context) {
  api::Holder& holder = context.status().holder;
  // A spare waits for its partition only once it is clean, in Verify.
  const std::string of_fabrics = context.status().state == api::State::delivery
                                     ? unconfirmed_partitions(context.machine, context.world)
                                     : "";
  if (holder == api::Holder()) {
    if (!of_fabrics.empty()) return step_pending("{}", of_fabrics);
    const api::Holder onboarding{.tenant = api::system_namespace,
                                 .cluster = context.zone.spec.lifecycle.onboarding_cluster};
    const bool delivers = context.status().state == api::State::delivery;
    if (!delivers && onboarding.cluster.empty())
      return step_pending("its Zone has no spec.lifecycle.onboardingCluster; name one");
    const api::Holder next = delivers ? context.wanted_holder() : onboarding;
    if (const std::string obstacle = context.obstacle_to(next); !obstacle.empty())
      return step_pending("{}", obstacle);
    holder = next;
  }
  if (holder.cluster.empty()) return expand(context, start_host(holder));
  if (const auto primary = primary_binding(context.machine, context.world)) {
    const Ready ready = binding_readiness(primary->binding, primary->dpu);
    std::string obstacle = ready.ok
                               ? missing_pool_vpc(context.machine, context.world, context.observed)
                               : ready.message;
    if (obstacle.empty()) obstacle = of_fabrics;
    return obstacle.empty() ? expand(context, start_host(holder)) : step_pending("{}", obstacle);
  }
  const api::VpcAttachment* attachment = context.world.attachments.find(
      Name{holder.tenant, api::Cluster::attachment_of(context.name())});
  return step_pending("joining its cluster's VPC: {}",
                      attachment != nullptr ? attachment->status.ready.message : "not yet asked");
}

Outcome detach(MachineContext& context) {
  Objects<api::Dpu> own;
  for (const api::MachineDpu& listed : context.machine.spec.dpus)
    if (context.world.dpus.find(listed.name) != nullptr)
      own.put_from(context.world.dpus, {.name = listed.name});
  // A Binding that was planned for its last holder may still be on its way.
  for (const api::Dpu* dpu : context.world.with_unconfirmed(own))
    if (own.find(dpu->meta.id) != nullptr &&
        (!dpu->spec.bindings.empty() || !dpu->status.boot.id.empty()))
      return step_pending("waiting for {} to confirm that it has left its VPCs", dpu->meta.id.name);
  return done_unless(unconfirmed_removal(context.machine, context.world, context.observed));
}

Outcome await_network(MachineContext& context) {
  const auto& wanted = context.status().target().network;
  for (const api::MachineDpu& listed : context.machine.spec.dpus) {
    if (const auto trouble = dpu_problem(listed.name, context.world, context.now))
      return step_pending("{}", trouble->message);
    const api::Dpu& dpu = *context.world.dpus.find(listed.name);
    if (dpu.spec.network != wanted || !dpu.has_applied(dpu.meta.generation) ||
        dpu.status.tuning != wanted->dataplane)
      return step_pending("{} does not have the settings in force yet", listed.name);
  }
  return done_unless(unproven_dpu(context, context.timers().proof));
}

Duration await_network_deadline(const MachineContext& context) {
  return context.timers().grace + context.timers().proof;
}

}  // namespace

constinit const StepDefinition attach_step{
    .check = attach,
    .deadline = &Timers::boot,
    .awaits_fabrics = true,
};

constinit const StepDefinition detach_step{
    .check = detach,
    .deadline = &Timers::boot,
    .awaits_fabrics = true,
};

constinit const StepDefinition await_network_step{
    .check = await_network,
    .deadline = await_network_deadline,
    .on_failure = OnFailure::abandon_update,
};

}  // namespace nimbus::controller
