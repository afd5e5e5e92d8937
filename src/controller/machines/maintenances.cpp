#include "controller/machines/maintenances.h"

#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

std::string request_for(const char* state, const api::Maintenance& maintenance) {
  return fmt::format("{} {} by the Maintenance {}", state, maintenance.meta.uid,
                     maintenance.meta.id.name);
}

bool is_out(const api::Machine& machine) {
  return api::is_parked(machine.status.state) && machine.status.steps.empty();
}

// It must have been seen cordoned, or a Pod could land just before the drain.
bool may_be_drained(const api::Machine& machine, const api::Maintenance& maintenance,
                    const Observed& observed, WallTime now) {
  const std::string& name = machine.meta.id.name;
  const auto cordoned = maintenance.status.cordoned.find(name);
  if (cordoned == maintenance.status.cordoned.end()) return false;
  if (const auto& delay = maintenance.spec.eviction_delay;
      delay && now >= cordoned->second + *delay)
    return true;
  const ClusterView* view = observed.cluster(machine.status.holder.cluster_id());
  const kube::Node* node = view != nullptr ? view->nodes.find(name) : nullptr;
  return node != nullptr && node->unschedulable && view->work_on(name) == nullptr;
}

MaintenancePlan send_back(const api::Maintenance& maintenance, const World& world) {
  MaintenancePlan plan{{not_ready("Deleting", "bringing its Machines back")}};
  for (const api::Machine& machine : world.machines) {
    if (machine.request != request_for("triage", maintenance)) continue;
    plan.has_machines = true;
    if (machine.status.request == machine.request && is_out(machine))
      plan.requests[machine.meta.id.name] = request_for("onboard", maintenance);
  }
  return plan;
}

Ready readiness(const std::vector<std::string>& in_service,
                const std::vector<std::string>& bare_metal) {
  if (in_service.empty()) return is_ready("OutOfService", "work on the rack can begin");
  if (bare_metal.size() == in_service.size())
    return not_ready("BareMetalInUse", "Nimbus does not take back bare metal by itself: {}",
                     first_few(bare_metal));
  return not_ready("InProgress", "waiting for {}", first_few(in_service));
}

}  // namespace

MaintenancePlan plan_maintenance(const api::Maintenance& maintenance, const World& world,
                                 const Observed& observed, WallTime now) {
  if (maintenance.meta.deleting) return send_back(maintenance, world);
  MaintenancePlan plan;
  std::map<std::string, WallTime>& cordoned = plan.status.cordoned;
  const std::string triage = request_for("triage", maintenance);
  std::vector<std::string> in_service;
  std::vector<std::string> nodes;  // Those that await their turn.
  std::vector<std::string> bare_metal;
  bool has_any = false;
  for (const api::Machine& machine : world.machines) {
    if (!is_covered_by(maintenance, machine)) continue;
    has_any = true;
    if (is_out(machine)) continue;
    const std::string& name = in_service.emplace_back(machine.meta.id.name);
    const api::MachineStatus& status = machine.status;
    const auto since = maintenance.status.cordoned.find(name);
    if (since != maintenance.status.cordoned.end()) cordoned.insert(*since);
    // One that was out of service for another cause is not this one's to bring back.
    if (machine.request == triage || api::is_parked(status.state)) continue;
    const bool is_held = status.holder.is_a_tenant() || !machine.spec.tenant.empty();
    if (!machine.is_managed() ||
        (is_held && machine.spec.cluster.empty() && status.holder.cluster.empty()))
      bare_metal.push_back(name);  // Onboarding would erase it, so that is not ours to decide.
    else if (!status.holder.is_a_tenant() || may_be_drained(machine, maintenance, observed, now))
      plan.requests[name] = triage;
    else if (!cordoned.contains(name))
      nodes.push_back(name);
  }
  for (const std::string& name : nodes)
    if (std::ssize(cordoned) < maintenance.spec.max_unavailable)
      cordoned[name] = std::chrono::floor<std::chrono::seconds>(now);

  plan.status.ready = has_any ? readiness(in_service, bare_metal)
                              : not_ready("RackNotFound", "spec.rack: {} has no Machine in rack {}",
                                          maintenance.spec.zone, maintenance.spec.rack);
  return plan;
}

}  // namespace nimbus::controller
