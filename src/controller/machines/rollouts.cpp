#include "controller/machines/rollouts.h"

#include "base/json.h"
#include "base/text.h"
#include "controller/machines/remedies.h"
#include "controller/model/frozen.h"
#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

bool is_unavailable(const api::MachineStatus& status) {
  return status.update || status.state == State::maintenance || api::is_rebooting(status.state);
}

// Those that are being onboarded get what is proven, and those out of service get nothing.
bool is_in_service(State state) {
  return state != State::unknown && !api::is_day_one(state) && !api::is_parked(state);
}

// Why it cannot begin an update now; empty if it can.
std::string_view obstacle_to_update(const MachineContext& member, const api::Profile& target) {
  const api::MachineStatus& status = member.status();
  if (!api::is_at_rest(status.state)) return name(status.state);
  if (!api::is_fit_for_an_update(status.checks)) return "a check does not pass";
  if (status.disruption.removal != api::Disruption::Removal::none) return "leaving its pool";
  if (!member.is_idle() && is_disruptive(status.profile, target))
    return status.holder.cluster.empty() ? "held as bare metal" : "busy";
  if (status.disruption.pending != State::unknown || !status.steps.empty()) return "has other work";
  return {};
}

// It is away already, and is about to be idle.
bool drains_to_reconfigure(const api::MachineStatus& status) {
  return api::is_reconfiguring(status.state) && status.is_at(api::Action::drain) &&
         !status.update && api::is_fit_for_an_update(status.checks);
}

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

  void add(const MachineContext& member) {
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
    else if (drains_to_reconfigure(status) && is_disruptive(status.profile, target))
      rebooting_[member.name()] = {name_, revision_, target};
    else if (const auto obstacle = obstacle_to_update(member, target); !obstacle.empty())
      passed_over_.push_back(fmt::format("{} ({})", member.name(), obstacle));
    else
      candidates_[{status.holder.is_a_tenant(), member.name()}] = {name_, revision_, target};
  }

  api::RolloutStatus decide(std::map<std::string, api::Update>& offers) {
    const bool has_passed = status_.updated > 0 || status_.machines == 0;
    if (has_passed && failure_.empty() && status_.proven != wanted_)
      status_.previous = std::exchange(status_.proven, wanted_);
    const bool may_go_on = failure_.empty() && !policy_.paused;
    int may_begin = status_.proven == wanted_ ? status_.machines : 1 - status_.updating;
    const auto offer = [&](const std::string& machine, const api::Update& update) {
      const bool is_made = may_go_on && may_begin > 0 && offers.try_emplace(machine, update).second;
      if (is_made) --may_begin;
      return is_made;
    };
    int room = policy_.max_unavailable - away_;
    for (const auto& [order, update] : candidates_)
      if (room > 0 && offer(order.second, update)) --room;
    for (const auto& [machine, update] : rebooting_) offer(machine, update);
    status_.ready = readiness();
    return status_;
  }

 private:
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
    return is_ready(
        reason::rolling,
        fmt::format("{}; {} are taking it{}{}", tally, status_.updating,
                    passed_over_.empty() ? "" : "; it waits for ", first_few(passed_over_)));
  }

  std::string name_;
  api::Profile wanted_;
  std::string revision_;
  api::RolloutPolicy policy_;
  api::RolloutStatus status_;
  int away_ = 0;
  std::string failure_;
  std::map<std::pair<bool, std::string>, api::Update> candidates_;
  std::map<std::string, api::Update> rebooting_;
  std::vector<std::string> passed_over_;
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
    const MachineContext member{machine, *zone, world, observed, now};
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

std::optional<PendingUpdate> pending_update(const api::Machine& machine, const World& world) {
  const api::Profile& profile = machine.status.profile;
  const auto is_rolling = [](const auto* subject) {
    return subject != nullptr && subject->status.ready.reason == api::rollout_reason::rolling;
  };
  if (const api::FirmwareBaseline* baseline = world.baseline_of(machine);
      is_rolling(baseline) && profile.firmware && profile.firmware != baseline->spec.components) {
    std::vector<std::string> versions;
    for (const api::Component& component : baseline->spec.components)
      if (std::ranges::count(*profile.firmware, component) == 0)
        versions.push_back(component.id + " " + component.version);
    return PendingUpdate{"Firmware", versions.empty() ? "New firmware" : first_few(versions)};
  }
  if (const api::Zone* zone = world.zone(machine.spec.zone);
      is_rolling(zone) && is_disruptive(profile, profile.with({.network = zone->spec.network})))
    return PendingUpdate{"NetworkSettings", "A restart of its DPU's data plane"};
  return std::nullopt;
}

}  // namespace nimbus::controller
