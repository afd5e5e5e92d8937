#include "controller/loops/controller.h"

#include "base/crypto.h"
#include "controller/loops/loops.h"
#include "controller/loops/restore_guard.h"

namespace nimbus::controller {
namespace {

constexpr const char* component = "nimbus-controller";
constexpr Duration poll_interval = 100ms;

// The loop that makes and ends the others, as they run only while no restore is suspected.
class GuardLoop final : public Loop {
 public:
  GuardLoop(Writer& writer, const Dependencies& dependencies,
            const kube::Cache<kube::Lease>& leases)
      : Loop(writer, "restore-guard", &Caches::are_core_kinds_current, {20ms}),
        dependencies_(dependencies),
        guard_(leases, writer) {
    writer.caches.listener = [this](auto& before, auto& after) { notice(before, after); };
    add("");
  }
  ~GuardLoop() override {
    writer_.caches.listener = {};
    stop();
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    if (!writer_.caches.are_trusted() || !after.recoveries.is_copy_of(before.recoveries)) add("");
    if (!loops_) return;
    for (Loop* loop : loops_->all()) loop->notice(before, after);
  }

  metrics::Observation observation() const {
    Caches& caches = writer_.caches;
    metrics::Observation seen = writer_.counters;
    count_objects(caches.snapshot()->world, loops_ ? loops_->problems() : caches.unreadable(),
                  seen);
    observe(seen);
    if (loops_)
      for (const Loop* loop : loops_->all()) loop->observe(seen);
    if (!caches.are_trusted()) seen.unready = "the management cluster may have been restored";
    if (!caches.are_all_current()) seen.unready = "it cannot yet watch every kind of object";
    return seen;
  }

 private:
  void reconcile(Pass& pass) override {
    using Verdict = RestoreGuard::Verdict;
    pass.repeat_every(writer_.caches.are_trusted() ? 1s : 250ms);
    const Verdict verdict = guard_.judge(pass);
    // Cancel running jobs, so that their deadlines start again after the hold.
    if (verdict >= Verdict::hold) loops_.reset();
    if (NewcomerPace unpaced; verdict == Verdict::revert)
      store_memberships(pass, [&] { return pass.snapshot()->world; }, unpaced, true);
    if (verdict != Verdict::go_on || loops_) return;
    const auto snapshot = pass.snapshot();
    loops_ = std::make_unique<Loops>(writer_, dependencies_);
    notice({}, *snapshot);
  }

  const Dependencies& dependencies_;
  RestoreGuard guard_;
  std::unique_ptr<Loops> loops_;
};

// A late renewal is waited for until a rival could have taken over. To start again would add lists
// to the load of a server that is slow already.
bool still_leads(const kube::Election& election, const Environment& environment) {
  Fibers& fibers = environment.fibers;
  while (!election.leading(fibers.now()) && election.leading(fibers.now() - environment.lease / 3))
    fibers.sleep({}, 20ms);
  return election.leading(fibers.now());
}

void report(const Environment& environment, metrics::Observation seen, bool leads) {
  seen.add("nimbus_controller_leader", "Whether this controller leads.", {}, leads);
  environment.report(std::move(seen));
}

}  // namespace

void run_controller(const Environment& environment, const std::function<bool()>& should_stop) {
  Fibers& fibers = environment.fibers;
  const kube::Transport transport = environment.connect(environment.management);
  const kube::Client client(transport, component, fibers);
  const std::string this_run = random_word(12);
  const kube::Cache<kube::Lease> leases(client, nullptr, {.namespace_name = api::system_namespace});
  const kube::Election election(client, leader_lease(), environment.lease);
  for (; !should_stop(); fibers.sleep({}, poll_interval)) {
    const auto is_leader = [&, term = election.term()] {
      return still_leads(election, environment) && election.term() == term;
    };
    report(environment, {}, false);
    if (!is_leader()) continue;

    // Each term starts from fresh lists.
    const kube::Client management(kube::guarded(transport, is_leader), component, fibers);
    const Dependencies dependencies{management,
                                    environment.for_operators,
                                    environment.bundles,
                                    environment.cache_directory,
                                    this_run,
                                    is_leader,
                                    environment.http,
                                    environment.connect};
    Caches caches(fibers, management);
    Writer writer(fibers, management, caches);
    GuardLoop guard(writer, dependencies, leases);
    for (Instant next_report; is_leader() && !should_stop(); fibers.sleep({}, poll_interval)) {
      if (fibers.now() < next_report) continue;
      report(environment, guard.observation(), true);
      next_report = fibers.now() + 1s;
    }
  }
}

}  // namespace nimbus::controller
