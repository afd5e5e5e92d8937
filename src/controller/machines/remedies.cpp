#include "controller/machines/remedies.h"

#include "api/bmc_secrets.h"
#include "api/transitions.h"
#include "controller/machines/boot.h"
#include "controller/machines/boot_failures.h"
#include "controller/machines/checks.h"

namespace nimbus::controller {
namespace {

using api::Trigger;

// Cordoned, then looked at again, so that a Pod which has just landed is not lost.
Steps once_idle(const MachineContext& context, const Steps& steps) {
  return context.status().holder.is_a_tenant() ? Steps{{Action::confirm_idle}} + steps : steps;
}

// The Machine is at rest, and the table has both needs for every such state.
State away_for(const MachineContext& context, Trigger need) {
  const api::MachineStatus& status = context.status();
  return api::find_transition(status.state, need, status.is_suspect())->to;
}

// Its pool's limit holds back repairs as it does cordons.
bool may_be_repaired(const MachineContext& context) {
  const api::Disruption& disruption = context.status().disruption;
  return context.may_be_idle() &&
         (context.machine.pool_claim() == nullptr || !disruption.faults.empty());
}

// When most of a cluster is down, the fault is not in its hosts, and rebooting them would do harm.
bool is_lost_alone(const MachineContext& context) {
  const api::Checks& checks = context.status().checks;
  if (checks[Check::cluster].reason != api::drift::node_not_ready ||
      context.now < checks[Check::cluster].since + context.timers().grace)
    return false;
  // A cluster may have other Nodes, such as its control plane's, which are never Ready.
  size_t others = 0;
  size_t down = 0;
  for (const kube::Node& node : context.view()->nodes) {
    const api::Machine* machine = context.world.machines.find(node.meta.id.name);
    if (machine == nullptr || machine->status.holder != context.status().holder ||
        node.meta.id.name == context.name())
      continue;
    ++others;
    if (!node.ready.ok) ++down;
  }
  return down * 2 <= others;
}

// Any process on the host can ask for the seed, so it gets a token only once its kubelet has gone.
bool has_rebooted(const MachineContext& context) {
  const auto report = boot_report(context);
  return report && report->awaits_seed && context.view() != nullptr &&
         context.status().checks[Check::cluster].fails();
}

// What needs no restart.
Steps settings_to_mend(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  Steps steps;
  for (const auto& [part, bmc] : context.machine.bmcs()) {
    const auto given = status.bmc_passwords.find(api::bmc_secret::status_key(part));
    if (context.machine.password_rotation !=
        (given == status.bmc_passwords.end() ? "" : given->second.rotation))
      steps.push_back({Action::set_password, part});
  }
  if (!steps.empty() || status.checks[Check::lockdown].reason == api::drift::unlocked)
    steps.push_back({Action::lock});
  for (const api::MachineDpu& dpu : context.machine.spec.dpus)
    if (status.checks[Check::dpu_config].reason == api::drift::setting_changed)
      steps.push_back({Action::configure, dpu.name});
  return steps;
}

std::optional<Remedy> remedy_by_bmc(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (context.inventory(api::the_host)->is_off && !status.holder.cluster.empty())
    return Remedy{away_for(context, Trigger::needs_reboot), cold_cycle(context) + reboot(),
                  "its host is off"};
  // A BMC that takes a setting and then forgets it is asked no oftener than it is read.
  if (const Steps steps = settings_to_mend(context); !steps.empty())
    return context.now < status.progress.since + context.timers().check
               ? std::nullopt
               : std::optional(Remedy{status.state, steps});
  if (!may_be_repaired(context)) return std::nullopt;
  const State away = away_for(context, Trigger::needs_power_cycle);
  if (const Check& config = status.checks[Check::dpu_config];
      config.reason == api::drift::needs_restart)
    return Remedy{away, once_idle(context, cycle_for_settings(context)), config.message};
  for (const Check& firmware :
       {status.checks[Check::dpu_firmware], status.checks[Check::host_firmware]})
    if (firmware.fails()) return Remedy{away, once_idle(context, reflash()), firmware.message};
  if (status.state == State::ready && !status.host.is_clean())
    return Remedy{away, {{Action::verify}}, "it has not been attested"};
  return std::nullopt;
}

std::optional<Remedy> remedy_by_reboot(const MachineContext& context) {
  const api::Checks& checks = context.status().checks;
  const Check& network = checks[Check::network];
  const Check& cluster = checks[Check::cluster];
  const bool is_misaddressed = network.reason == api::drift::wrong_addresses;
  if (!checks[Check::vpcs].passes() || !(network.passes() || is_misaddressed)) return std::nullopt;
  const State away = away_for(context, Trigger::needs_reboot);
  // Kubernetes deletes the Pods of a Node that is gone, so there is nothing to wait for.
  if (cluster.reason == api::drift::node_missing) return Remedy{away, reboot(), cluster.message};
  if (!may_be_repaired(context)) return std::nullopt;
  if (is_misaddressed) return Remedy{away, once_idle(context, reboot()), network.message};
  if (is_lost_alone(context)) return Remedy{away, once_idle(context, reboot()), cluster.message};
  return std::nullopt;
}

}  // namespace

std::optional<Remedy> remedy_for(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (status.holder.cluster.empty() && boot_source(context) != status.boot.source)
    return Remedy{status.state, {{Action::offer_boot}}};
  if (!status.boot.token.empty()) return Remedy{status.state, {{Action::withdraw_token}}};
  if (has_rebooted(context)) return Remedy{status.state, rejoin()};
  if (!context.missing_inventory().empty()) return std::nullopt;
  if (auto remedy = remedy_by_bmc(context)) return remedy;
  return context.view() != nullptr ? remedy_by_reboot(context) : std::nullopt;
}

Remedy way_to_update(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  const std::string cause = "rolling out " + status.update->rollout;
  if (status.target().firmware != status.profile.firmware)
    return {away_for(context, Trigger::needs_power_cycle), once_idle(context, reflash()), cause};
  const Steps steps{{Action::await_network}};
  const bool waits = is_disruptive(status.profile, status.target());
  return {status.state, waits ? once_idle(context, steps) : steps, cause};
}

bool is_disruptive(const api::Profile& from, const api::Profile& to) {
  return from.firmware != to.firmware ||
         (from.network && to.network && from.network->dataplane != to.network->dataplane);
}

}  // namespace nimbus::controller
