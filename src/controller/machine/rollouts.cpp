#include "controller/machine/rollouts.h"

#include "base/json.h"
#include "base/text.h"
#include "controller/frozen.h"
#include "controller/machine/remedies.h"

namespace nimbus::controller {
namespace {

using api::State;

bool is_unavailable(const api::MachineStatus& status) {
  return status.update || status.state == State::maintenance || api::is_rebooting(status.state);
}

// Those that are being onboarded get what is proven, and those out of service get nothing.
bool is_in_service(State state) { return state >= State::ready && !api::is_parked(state); }

class Rollout {
 public:
  Rollout(const kube::Kind& kind, const api::Meta& subject, api::Profile wanted,
          const api::RolloutPolicy& policy, api::RolloutStatus before)
      : name_(fmt::format("{}/{}", kind.name, subject.id.name)),
        wanted_(std::move(wanted)),
        revision_(
            fmt::format("{:016x}-{}", fingerprint(serialise(wanted_.to_json())), policy.attempt)),
        policy_(policy),
        status_{.proven = std::move(before.proven), .previous = std::move(before.previous)} {}

  void add(const Situation& member) {
    const api::MachineStatus& status = member.status();
    if (const auto failed = status.failed_updates.find(name_);
        failed != status.failed_updates.end() && failed->second.revision == revision_)
      failure_ = fmt::format("{}: {}", member.name(), failed->second.cause);
    if (!is_in_service(status.state)) return;
    ++status_.machines;
    if (is_unavailable(status)) ++away_;
    const api::Profile target = status.profile.with(wanted_);
    if (status.update && status.update->rollout == name_)
      ++status_.updating;
    else if (target == status.profile)
      ++status_.updated;
    else if (can_take(member, target))
      candidates_[{status.holder.is_a_tenant(), member.name()}] = {name_, revision_, target};
  }

  api::RolloutStatus decide(std::map<std::string, api::Update>& offers) {
    const bool has_passed = status_.updated > 0 || status_.machines == 0;
    if (has_passed && failure_.empty() && status_.proven != wanted_)
      status_.previous = std::exchange(status_.proven, wanted_);
    const bool may_go_on = failure_.empty() && !policy_.paused;
    int room = policy_.max_unavailable - away_;
    if (status_.proven != wanted_) room = std::min(room, 1 - status_.updating);
    for (const auto& [order, update] : candidates_)
      if (may_go_on && room > 0 && offers.try_emplace(order.second, update).second) --room;
    status_.ready = readiness();
    return status_;
  }

 private:
  static bool can_take(const Situation& member, const api::Profile& target) {
    const api::MachineStatus& status = member.status();
    return api::is_at_rest(status.state) && status.steps.empty() &&
           status.duty.removal == api::Duty::Removal::none &&
           status.duty.pending == State::unknown &&
           std::ranges::all_of(status.checks, &api::Check::passes) &&
           (member.is_idle() || !is_disruptive(status.profile, target));
  }

  Ready readiness() const {
    namespace reason = api::rollout_reason;
    const std::string tally =
        fmt::format("{} of {} Machines have it", status_.updated, status_.machines);
    if (!failure_.empty())
      return not_ready(reason::halted,
                       "{}, and it failed on {}; `nimbus rollout` can resume or undo it", tally,
                       failure_);
    if (status_.updated == status_.machines) return is_ready("Complete", tally);
    if (policy_.paused) return not_ready(reason::paused, "{}", tally);
    const auto waiting =
        status_.machines - status_.updated - status_.updating - std::ssize(candidates_);
    return is_ready(reason::rolling, fmt::format("{}; {} are taking it, and {} are busy or unwell",
                                                 tally, status_.updating, waiting));
  }

  std::string name_;
  api::Profile wanted_;
  std::string revision_;
  api::RolloutPolicy policy_;
  api::RolloutStatus status_;
  int away_ = 0;
  std::string failure_;
  std::map<std::pair<bool, std::string>, api::Update> candidates_;
};

}  // namespace

RolloutPlan plan_rollouts(const World& world, const Observed& observed, WallTime now) {
  std::map<std::string, Rollout> of_baselines;
  std::map<std::string, Rollout> of_zones;
  for (const api::FirmwareBaseline& one : world.baselines)
    of_baselines.try_emplace(one.meta.id.name, one.kind, one.meta,
                             api::Profile{.firmware = one.spec.components}, one.spec.policy,
                             one.status);
  for (const api::Zone& one : world.zones)
    of_zones.try_emplace(one.meta.id.name, one.kind, one.meta,
                         api::Profile{.network = one.spec.network}, one.spec.rollout, one.status);
  for (const api::Machine& machine : world.machines) {
    const api::Zone* zone = world.zone(machine.spec.zone);
    if (zone == nullptr || !machine.is_managed() || is_frozen(machine, world)) continue;
    const Situation member{machine, *zone, world, observed, now};
    of_zones.at(zone->meta.id.name).add(member);
    if (const api::FirmwareBaseline* baseline = world.baseline_of(machine);
        baseline != nullptr && !is_unreadable(baseline))
      of_baselines.at(baseline->meta.id.name).add(member);
  }
  RolloutPlan plan;
  for (auto& [name, rollout] : of_zones) plan.zones[name] = rollout.decide(plan.offers);
  for (auto& [name, rollout] : of_baselines) plan.baselines[name] = rollout.decide(plan.offers);
  return plan;
}

}  // namespace nimbus::controller
