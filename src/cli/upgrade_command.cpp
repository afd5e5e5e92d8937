// `nimbus upgrade` and `nimbus dataplane upgrade`.
#include <deque>
#include <thread>

#include "api/dpu.h"
#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/control.h"

namespace nimbus::cli {
namespace {

using config::Upgrade;

constexpr Duration longest_upgrade = 90s;

std::string outcome_text(const Upgrade& upgrade) {
  return upgrade.state == Upgrade::State::done
             ? fmt::format("upgraded, with a pause of {:.1f} ms", upgrade.pause_microseconds / 1e3)
             : "not upgraded: " + upgrade.problem;
}

class UpgradeRollout {
 public:
  UpgradeRollout(const kube::Client& client, std::vector<std::string> names) : client_(client) {
    const auto dpus = client.list_all<api::Dpu>();
    const bool takes_all = names.empty();
    for (const api::Dpu& dpu : dpus)
      if (takes_all && !dpu.spec.retired && dpu.status.ready.ok)
        names.push_back(dpu.meta.id.name);
      else if (takes_all)
        fmt::print("{}: passed over, as it is not Ready\n", dpu.meta.id.name);
    for (const std::string& name : names) {
      if (dpus.find(name) == nullptr) fail("there is no DPU '{}'", name);
      if (std::ranges::count(waiting_, name) == 0) waiting_.push_back(name);
    }
  }

  // The first goes alone, and after a failure no other begins.
  bool run(size_t max_at_once) {
    while (!begun_.empty() || (!waiting_.empty() && !has_failed_)) {
      while (!has_failed_ && !waiting_.empty() && begun_.size() < (has_passed_ ? max_at_once : 1))
        begin_next();
      std::this_thread::sleep_for(100ms);
      std::erase_if(begun_, [&](const auto& item) { return is_over(item.first, item.second); });
    }
    if (!waiting_.empty()) fmt::print("not begun: {}\n", join(waiting_));
    return !has_failed_;
  }

 private:
  void begin_next() {
    client_.annotate(api::Dpu::kind, {.name = waiting_.front()}, api::Dpu::upgrade_annotation, id_);
    begun_[waiting_.front()] = Clock::now() + longest_upgrade;
    waiting_.pop_front();
  }

  bool is_over(const std::string& name, Instant deadline) {
    const auto dpu = client_.get(api::Dpu::kind, {.name = name});
    std::optional<Upgrade> upgrade = dpu ? api::Dpu::read(*dpu).status.upgrade : std::nullopt;
    if (!upgrade || upgrade->id != id_ || upgrade->state == Upgrade::State::running) {
      if (Clock::now() < deadline) return false;
      upgrade = {.state = Upgrade::State::failed, .problem = "its operator has not reported"};
    }
    // So that a DPU that comes back later does not begin by itself.
    if (dpu) client_.annotate(api::Dpu::kind, {.name = name}, api::Dpu::upgrade_annotation, "");
    (upgrade->state == Upgrade::State::done ? has_passed_ : has_failed_) = true;
    fmt::print("{}: {}\n", name, outcome_text(*upgrade));
    std::fflush(stdout);
    return true;
  }

  const kube::Client& client_;
  std::string id_ = random_word(12);
  std::deque<std::string> waiting_;
  std::map<std::string, Instant> begun_;
  bool has_passed_ = false;
  bool has_failed_ = false;
};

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
    const kube::Client client = connect();
    return UpgradeRollout(client, dpus).run(static_cast<size_t>(max_at_once)) ? 0 : 1;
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
