#include "controller/machine/remedies.h"

#include "controller/machine/boot.h"
#include "controller/machine/boot_steps.h"
#include "controller/machine/checks.h"

namespace nimbus::controller {
namespace {

using api::Action;
using api::Check;
using api::State;

// Cordoned, then looked at again, so that a Pod which has just landed is not lost.
Steps once_idle(const Situation& situation, const Steps& steps) {
  return situation.status().holder.is_a_tenant() ? Steps{{Action::confirm_idle}} + steps : steps;
}

State away_for(const Situation& situation, State in_production) {
  return situation.status().state == State::production ? in_production : State::maintenance;
}

// Its pool's limit holds back repairs as it does cordons.
bool may_be_repaired(const Situation& situation) {
  const api::Duty& duty = situation.status().duty;
  return situation.may_be_idle() && (situation.machine.seat() == nullptr || !duty.faults.empty());
}

// When most of a cluster is down, the fault is not in its hosts, and rebooting them would do harm.
bool is_lost_alone(const Situation& situation) {
  const api::Checks& checks = situation.status().checks;
  if (checks[Check::cluster].reason != drift::node_not_ready ||
      situation.now < checks[Check::cluster].since + situation.timers().grace)
    return false;
  // A cluster may have other Nodes, such as its control plane's, which are never Ready.
  size_t others = 0;
  size_t down = 0;
  for (const kube::Node& node : situation.view()->nodes) {
    const api::Machine* machine = situation.world.machines.find(node.meta.id.name);
    if (machine == nullptr || machine->status.holder != situation.status().holder ||
        node.meta.id.name == situation.name())
      continue;
    ++others;
    if (!node.ready.ok) ++down;
  }
  return down * 2 <= others;
}

// Any process on the host can ask for the seed, so it gets a token only once its kubelet has gone.
bool has_rebooted(const Situation& situation) {
  const auto report = boot_report(situation);
  return report && report->awaits_seed && situation.view() != nullptr &&
         situation.status().checks[Check::cluster].fails();
}

std::optional<Remedy> remedy_by_bmc(const Situation& situation) {
  const api::MachineStatus& status = situation.status();
  const Check& config = status.checks[Check::dpu_config];
  const Check& firmware = status.checks[Check::dpu_firmware];
  if (config.reason == drift::setting_changed) {
    // A BMC that takes a setting and then forgets it is asked no oftener than it is read.
    if (situation.now < status.progress.since + situation.timers().check) return std::nullopt;
    Remedy remedy{.state = status.state, .cause = config.message};
    for (const api::MachineDpu& dpu : situation.machine.spec.dpus)
      remedy.steps.push_back({Action::configure, dpu.name});
    return remedy;
  }
  if (!may_be_repaired(situation)) return std::nullopt;
  const State away = away_for(situation, State::power_cycle);
  if (config.reason == drift::needs_restart)
    return Remedy{away, once_idle(situation, cycle_for_settings(situation)), config.message};
  if (firmware.fails()) return Remedy{away, once_idle(situation, reflash()), firmware.message};
  return std::nullopt;
}

std::optional<Remedy> remedy_by_reboot(const Situation& situation) {
  const api::Checks& checks = situation.status().checks;
  const Check& network = checks[Check::network];
  const Check& cluster = checks[Check::cluster];
  const bool is_misaddressed = network.reason == drift::wrong_addresses;
  if (!checks[Check::vpcs].passes() || !(network.passes() || is_misaddressed)) return std::nullopt;
  const State away = away_for(situation, State::power_reset);
  // Kubernetes deletes the Pods of a Node that is gone, so there is nothing to wait for.
  if (cluster.reason == drift::node_missing) return Remedy{away, reboot(), cluster.message};
  if (!may_be_repaired(situation)) return std::nullopt;
  if (is_misaddressed) return Remedy{away, once_idle(situation, reboot()), network.message};
  if (is_lost_alone(situation))
    return Remedy{away, once_idle(situation, reboot()), cluster.message};
  return std::nullopt;
}

}  // namespace

std::optional<Remedy> remedy_for(const Situation& situation) {
  const api::MachineStatus& status = situation.status();
  if (status.holder.cluster.empty() && boot_source(situation) != status.boot.source)
    return Remedy{status.state, {{Action::offer_boot}}};
  if (!status.boot.token.empty()) return Remedy{status.state, {{Action::withdraw_token}}};
  if (has_rebooted(situation)) return Remedy{status.state, rejoin()};
  if (!situation.unsurveyed().empty()) return std::nullopt;
  if (auto remedy = remedy_by_bmc(situation)) return remedy;
  return situation.view() != nullptr ? remedy_by_reboot(situation) : std::nullopt;
}

Remedy way_to_update(const Situation& situation) {
  const api::MachineStatus& status = situation.status();
  const std::string cause = "rolling out " + status.update->rollout;
  if (status.target().firmware != status.profile.firmware)
    return {away_for(situation, State::power_cycle), once_idle(situation, reflash()), cause};
  const Steps steps{{Action::await_network}};
  const bool waits = is_disruptive(status.profile, status.target());
  return {status.state, waits ? once_idle(situation, steps) : steps, cause};
}

bool is_disruptive(const api::Profile& from, const api::Profile& to) {
  return from.firmware != to.firmware ||
         (from.network && to.network && from.network->dataplane != to.network->dataplane);
}

}  // namespace nimbus::controller
