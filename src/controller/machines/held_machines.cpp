#include "controller/machines/held_machines.h"

#include "api/operations.h"

namespace nimbus::controller {
namespace {

constexpr const char* ask_the_platform = "the platform team can see why";

std::string message_for_tenant(const api::MachineSummary& summary,
                               const api::Disruption& disruption) {
  if (summary.ready.ok) return {};
  std::vector<std::string> parts;
  if (summary.state != api::State::production)
    parts.push_back(fmt::format("it is in {}", name(summary.state)));
  if (!disruption.faults.empty())
    parts.push_back("its Node is cordoned for " + join(disruption.faults));
  if (!disruption.held.empty())
    parts.push_back("its pool's limit holds back the cordon for " + join(disruption.held));
  return parts.empty() ? fmt::format("it is not Ready; {}", ask_the_platform) : join(parts, "; ");
}

// A Machine's own messages can name BMCs, other tenants' VPCs and what an admin has noted. Only
// those that come from the tenant's own cluster are passed on.
api::MachineSummary summary_for_tenant(const api::Machine& machine, const std::string& tenant) {
  const api::MachineStatus& status = machine.status;
  api::MachineSummary summary = api::MachineSummary::of(machine);
  if (summary.tenant != tenant) summary.pool.clear();
  summary.tenant = tenant;
  summary.cluster = status.holder.cluster;
  if (machine.meta.read_error) summary.ready = {false, api::Problem::unreadable};
  summary.ready.message = message_for_tenant(summary, status.disruption);
  if (status.progress.blocker.empty() && (!status.steps.empty() || api::is_parked(status.state)))
    summary.waits_for.clear();
  for (size_t i = 0; i < summary.checks.size(); ++i) {
    api::Check& check = summary.checks[i];
    // During a delivery, this may still be about the cluster that it has come from.
    const bool is_of_its_cluster = (i == api::Check::cluster || i == api::Check::verification) &&
                                   api::is_serving(status.state);
    if (check.passes() || !is_of_its_cluster)
      check.message = check.passes() ? "" : ask_the_platform;
  }
  return summary;
}

}  // namespace

std::map<std::string, api::HeldMachines> plan_held_machines(
    const World& world, const Objects<api::HeldMachines>& stored) {
  std::map<std::string, std::vector<api::MachineSummary>> by_tenant;
  for (const api::HeldMachines* one : world.in_scope(stored))
    by_tenant.try_emplace(one->meta.id.namespace_name);
  for (const api::Machine& machine : world.machines_in_scope()) {
    const api::Holder& holder = machine.is_managed() ? machine.status.holder : machine.status.claim;
    if (holder.is_a_tenant() && world.is_current(holder) && world.holds(holder.tenant, machine))
      by_tenant[holder.tenant].push_back(summary_for_tenant(machine, holder.tenant));
  }
  std::map<std::string, api::HeldMachines> changed;
  for (auto& [tenant, machines] : by_tenant) {
    const kube::Namespace* ns = world.namespaces.find(tenant);
    if (ns == nullptr || ns->meta.deleting || !world.scope.includes(tenant)) continue;
    api::HeldMachines wanted = api::HeldMachines::of(std::move(machines));
    const api::HeldMachines* before = stored.find({tenant, api::HeldMachines::name});
    if (before == nullptr || before->text != wanted.text || before->omitted != wanted.omitted)
      changed[tenant] = std::move(wanted);
  }
  return changed;
}

}  // namespace nimbus::controller
