// `nimbus upgrade` and `nimbus dataplane upgrade`.
#include <thread>

#include "api/dpu.h"
#include "api/fleet_work.h"
#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/control.h"

namespace nimbus::cli {
namespace {

using config::Upgrade;

std::string outcome_text(const Upgrade& upgrade) {
  return upgrade.state == Upgrade::State::done
             ? fmt::format("upgraded, with a pause of {:.1f} ms", upgrade.pause_microseconds / 1e3)
             : "not upgraded: " + upgrade.problem;
}

void print_turn(const api::DataplaneRollout::Turn& turn) {
  const Upgrade upgrade{
      .state = turn.pause_microseconds ? Upgrade::State::done : Upgrade::State::failed,
      .problem = turn.problem,
      .pause_microseconds = static_cast<uint32_t>(turn.pause_microseconds.value_or(0))};
  fmt::print("{}: {}\n", turn.dpu,
             turn.is_skipped ? "passed over, as " + turn.problem : outcome_text(upgrade));
  std::fflush(stdout);
}

// The controller does the work, so it goes on if this is interrupted. Returns whether all passed.
bool roll_out(const kube::Client& client, const api::DataplaneRollout::Spec& spec) {
  using api::DataplaneRollout;
  std::vector<std::string> waiting = spec.dpus;
  const auto dpus = client.list_all<api::Dpu>();
  for (const std::string& name : waiting)
    if (dpus.find(name) == nullptr) fail("there is no DPU '{}'", name);
  if (waiting.empty())
    for (const api::Dpu& dpu : dpus) waiting.push_back(dpu.meta.id.name);
  const kube::Name id{.name = "upgrade-" + random_word(8)};
  client.create(DataplaneRollout::kind, id, {{"spec", spec.to_json()}});
  DataplaneRollout rollout;
  for (const Instant start = Clock::now(); !rollout.has_ended();) {
    std::this_thread::sleep_for(100ms);
    const auto found = client.get(DataplaneRollout::kind, id);
    if (!found) fail("the DataplaneRollout {} has been deleted", id.name);
    rollout = DataplaneRollout::read(*found);
    for (const DataplaneRollout::Turn& turn : rollout.status.turns)
      if (!turn.is_running() && std::erase(waiting, turn.dpu) > 0) print_turn(turn);
    if (rollout.status.ready.reason.empty() && Clock::now() > start + 30s) break;
  }
  client.remove(DataplaneRollout::kind, {.id = id});
  if (!rollout.has_ended()) fail("no controller has taken the rollout up");
  if (!waiting.empty()) fmt::print("not begun: {}\n", join(waiting));
  return rollout.status.ready.ok;
}

}  // namespace

void add_upgrade(CommandLine& root) {
  static std::vector<std::string> dpus;
  static bool all = false;
  static int max_at_once = 1;
  CommandLine command = add_cluster_command(
      root, "upgrade", "Replace DPUs' running data planes with the installed ones, under traffic");
  command.option("DPU", dpus, "Their names");
  command.flag("--all", all, "Every DPU that is Ready");
  command.number("--at-once", max_at_once, 1, 1000, "How many, after the first has passed");
  command.action_with_status([] {
    if (all != dpus.empty()) fail("name some DPUs, or give --all");
    return roll_out(connect(), {dpus, max_at_once}) ? 0 : 1;
  });
}

void add_local_upgrade(CommandLine& dataplane, std::string& socket) {
  CommandLine command =
      dataplane.subcommand("upgrade", "Replace it with the installed one, under traffic");
  command.option("--socket", socket, "Its control socket");
  command.action([&socket] {
    const config::DataplaneClient client(socket);
    const std::string id = random_word(12);
    auto upgrade = client.call({{"call", "upgrade"}, {"id", id}})["upgrade"].maybe<Upgrade>();
    while (upgrade && upgrade->state == Upgrade::State::running) {
      std::this_thread::sleep_for(100ms);
      upgrade = client.status()["upgrade"].maybe<Upgrade>();
    }
    if (!upgrade) fail("the data plane has restarted meanwhile");
    if (upgrade->state == Upgrade::State::failed) throw Failure(outcome_text(*upgrade));
    fmt::print("{}\n", outcome_text(*upgrade));
  });
}

}  // namespace nimbus::cli
