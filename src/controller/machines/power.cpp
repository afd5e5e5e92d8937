#include "controller/machines/power.h"

#include "api/transitions.h"

namespace nimbus::controller {
namespace {

bool is_kept_on(const api::MachineStatus& status) {
  return !api::is_parked(status.state) && !status.holder.cluster.empty();
}

std::optional<Ready> refusal_of(const api::PowerRequest& request, const api::Machine* machine,
                                const World& world) {
  const std::string& asker = request.meta.id.namespace_name;
  // The same whether or not there is such a Machine, which is no business of a tenant's.
  if (machine == nullptr || !machine->is_open_to(asker) ||
      (asker != api::system_namespace && !world.holds(asker, *machine)))
    return not_ready("MachineNotHeld", "spec.machine: {} holds no Machine {} that has a BMC", asker,
                     request.spec.machine);
  const api::MachineStatus& status = machine->status;
  if (!api::is_at_rest(status.state) && !api::is_parked(status.state))
    return not_ready("Busy", "it is in {}; ask again once that is over", name(status.state));
  if (request.spec.action == api::PowerAction::off && is_kept_on(status))
    return not_ready("KeptOn",
                     "Nimbus keeps a cluster's Node on; take it out of its cluster first");
  return std::nullopt;
}

bool is_accepted(const api::PowerRequest& request) {
  return request.status.ready.reason == api::PowerRequest::under_way;
}

}  // namespace

Ready judge_power_request(const api::PowerRequest& request, const World& world) {
  if (!request.status.ready.reason.empty() && !is_accepted(request)) return request.status.ready;
  const api::Machine* machine = world.machines.find(request.spec.machine);
  if (machine == nullptr || machine->status.power.request != request.meta.uid)
    return refusal_of(request, machine, world)
        .value_or(not_ready(api::PowerRequest::under_way, "waiting for its turn"));
  const api::PowerRecord& record = machine->status.power;
  if (record.is_running) return not_ready(api::PowerRequest::under_way, "its BMC has been asked");
  if (record.failure.empty()) return is_ready("Done", "its BMC has done it");
  // The cause may name the BMC, or the Machine's next tenant.
  return not_ready("Failed", "{}",
                   request.meta.id.namespace_name == api::system_namespace
                       ? record.failure
                       : "it could not be done; ask the platform team");
}

const api::PowerRequest* next_power_request(const api::Machine& machine, const World& world) {
  std::vector<const api::PowerRequest*> waiting;
  for (const std::string& asker :
       std::set{machine.status.holder.tenant, std::string(api::system_namespace)})
    world.power_requests.find_in(asker, waiting);
  std::erase_if(waiting, [&](const api::PowerRequest* request) {
    return request->spec.machine != machine.meta.id.name || !is_accepted(*request);
  });
  for (const api::PowerRequest* request : waiting)
    if (request->meta.uid == machine.status.power.request) return nullptr;
  for (const api::PowerRequest* request : oldest_first(waiting))
    if (!refusal_of(*request, &machine, world)) return request;
  return nullptr;
}

Remedy way_to_power(const MachineContext& context, api::PowerAction action) {
  const api::MachineStatus& status = context.status();
  const bool is_a_cycle = action == api::PowerAction::cycle;
  if (action == api::PowerAction::off) return {status.state, {{Action::power_off}}};
  // Its DPUs may be what is wrong with it, so they are not waited for.
  if (api::is_parked(status.state))
    return {status.state,
            (is_a_cycle ? Steps{{Action::power_off}} : Steps()) + Steps{{Action::power_on}}};
  if (!is_kept_on(status))
    return {status.state,
            is_a_cycle ? cold_cycle(context) + Steps{{Action::restart}} : Steps{{Action::start}}};
  if (!is_a_cycle) return {status.state};
  return {api::find_transition(status.state, api::Trigger::needs_reboot, status.is_suspect())->to,
          cold_cycle(context) + reboot(), "a power cycle was asked for"};
}

}  // namespace nimbus::controller
