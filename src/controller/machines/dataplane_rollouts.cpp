#include "controller/machines/dataplane_rollouts.h"

namespace nimbus::controller {
namespace {

using Turn = api::DataplaneRollout::Turn;

constexpr Duration longest_upgrade = 90s;
constexpr std::string_view id_prefix = "rollout-";

std::string id_of(const api::DataplaneRollout& rollout) {
  return fmt::format("{}{:016x}", id_prefix, fingerprint(rollout.meta.uid));
}

bool has_failed(const Turn& turn) { return !turn.problem.empty() && !turn.is_skipped; }

void read_answer(Turn& turn, const std::string& id, const World& world, bool is_overdue) {
  using State = config::Upgrade::State;
  const api::Dpu* dpu = world.dpus.find(turn.dpu);
  const auto& upgrade = dpu != nullptr ? dpu->status.upgrade : std::nullopt;
  if (upgrade && upgrade->id == id && upgrade->state == State::done)
    turn = {.dpu = turn.dpu, .pause_microseconds = upgrade->pause_microseconds};
  else if (upgrade && upgrade->id == id && upgrade->state == State::failed)
    turn = {.dpu = turn.dpu, .problem = upgrade->problem.empty() ? "it failed" : upgrade->problem};
  else if (is_overdue)
    turn = {.dpu = turn.dpu, .problem = "its operator has not reported"};
}

std::vector<std::string> waiting_dpus(const api::DataplaneRollout& rollout, const World& world) {
  std::vector<std::string> names = rollout.spec.dpus;
  if (names.empty())
    for (const api::Dpu& dpu : world.dpus) names.push_back(dpu.meta.id.name);
  std::set<std::string> seen;
  for (const Turn& turn : rollout.status.turns) seen.insert(turn.dpu);
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

Turn begin_turn(const std::string& name, bool is_named, const World& world, WallTime now) {
  const api::Dpu* dpu = world.dpus.find(name);
  if (dpu == nullptr) return {.dpu = name, .problem = "there is no such DPU"};
  if (!is_named && (dpu->spec.retired || dpu_problem(name, world, now)))
    return {.dpu = name, .problem = "it is not Ready", .is_skipped = true};
  return {.dpu = name, .since = now};
}

// The first goes alone, and after a failure no other begins.
api::DataplaneRollout::Status advance(const api::DataplaneRollout& rollout, const World& world,
                                      WallTime since, WallTime now) {
  std::vector<Turn> turns = rollout.status.turns;
  for (Turn& turn : turns)
    if (turn.is_running())
      read_answer(turn, id_of(rollout), world, now > std::max(turn.since, since) + longest_upgrade);
  const auto upgraded = std::ranges::count_if(
      turns, [](const Turn& turn) { return turn.pause_microseconds.has_value(); });
  auto running = std::ranges::count_if(turns, &Turn::is_running);
  bool is_halted = std::ranges::any_of(turns, has_failed);
  const std::vector<std::string> waiting = waiting_dpus(rollout, world);
  auto next = waiting.begin();
  for (const int budget = upgraded > 0 ? rollout.spec.max_unavailable : 1;
       next != waiting.end() && running < budget && !is_halted && !rollout.spec.is_paused; ++next) {
    const Turn& turn =
        turns.emplace_back(begin_turn(*next, !rollout.spec.dpus.empty(), world, now));
    running += turn.is_running() ? 1 : 0;
    is_halted = has_failed(turn);
  }

  const std::string counts =
      fmt::format("{} upgraded, and {} not begun", upgraded, waiting.end() - next);
  if (running > 0) return {not_ready(api::rollout_reason::rolling, "{}", counts), turns};
  if (const auto failed = std::ranges::find_if(turns, has_failed); failed != turns.end())
    return {
        not_ready(api::rollout_reason::halted, "{}: {}; {}", failed->dpu, failed->problem, counts),
        turns};
  if (next != waiting.end()) return {not_ready(api::rollout_reason::paused, "{}", counts), turns};
  return {is_ready(api::DataplaneRollout::complete, counts), turns};
}

}  // namespace

DataplanePlan plan_dataplane_rollouts(const Objects<api::DataplaneRollout>& rollouts,
                                      const World& world, WallTime since, WallTime now) {
  DataplanePlan plan;
  std::map<std::string, std::string> asked;
  std::vector<const api::DataplaneRollout*> open = oldest_first(rollouts);
  std::erase_if(open, [](const auto* one) { return one->has_ended() || is_unreadable(one); });
  // Times of creation are only to the second, so one that has begun goes first.
  const auto first =
      std::ranges::min_element(open, {}, [](const auto* one) { return one->status.turns.empty(); });
  for (const api::DataplaneRollout* rollout : open) {
    plan.statuses[rollout->meta.id.name] =
        rollout == *first
            ? advance(*rollout, world, since, std::chrono::floor<std::chrono::seconds>(now))
            : api::DataplaneRollout::Status{
                  not_ready("Queued", "waiting for {}", (*first)->meta.id.name),
                  rollout->status.turns};
    for (const Turn& turn : rollout->status.turns)
      if (turn.is_running()) asked[turn.dpu] = id_of(*rollout);
  }
  // A request is withdrawn too, so that a DPU which comes back later does not begin by itself.
  for (const api::Dpu& dpu : world.dpus)
    if (const std::string wanted = value_in(asked, dpu.meta.id.name);
        dpu.upgrade != wanted && (!wanted.empty() || dpu.upgrade.starts_with(id_prefix)))
      plan.requests[dpu.meta.id.name] = wanted;
  return plan;
}

}  // namespace nimbus::controller
