#include "controller/loops/leader.h"

#include "controller/loops/access.h"
#include "controller/loops/machines.h"
#include "controller/loops/networks.h"
#include "controller/loops/observe.h"
#include "controller/loops/pools.h"
#include "controller/loops/reports.h"
#include "controller/loops/traces.h"
#include "controller/model/changes.h"

namespace nimbus::controller {

struct Leader::Loops {
  Loops(Leader& leader, const std::function<bool()>& is_trusted)
      : observed{.since = leader.writer_.fibers.wall_time()},
        rule_sets(leader.writer_, is_trusted),
        networks(leader.writer_, is_trusted, rule_sets),
        access(leader.writer_, is_trusted),
        traces(leader.writer_, is_trusted),
        machines(leader.writer_, is_trusted, leader.dependencies_, observed,
                 [this] { pools.wake(); }),
        clusters(
            leader.writer_, is_trusted, leader.dependencies_, observed,
            [this, &leader](const Name& id, const ClusterView& before, const ClusterView& after) {
              notice_view(id, before, after, leader.caches_.snapshot()->world);
            }),
        pools(leader.writer_, is_trusted, observed, clusters),
        reports(leader.writer_, is_trusted, [&leader] { return leader.problems(); }) {}
  Loops(const Loops&) = delete;
  Loops& operator=(const Loops&) = delete;

  // They wake each other, so all stop before any is destroyed.
  ~Loops() {
    for (Loop* loop : all()) loop->stop();
  }

  std::array<Loop*, 8> all() {
    return {&networks.loop, &rule_sets.loop, &access.loop, &traces.loop,
            &machines.loop, &clusters.loop,  &pools.loop,  &reports.loop};
  }

  void notice(const Snapshot& before, const Snapshot& after) {
    const auto tell = [&](auto&... loops) { (loops.notice(before, after), ...); };
    tell(networks, rule_sets, access, traces, machines, clusters, pools, reports);
  }

  // A tenant names its own Nodes, so it wakes only the Machines that it holds.
  void notice_view(const Name& cluster, const ClusterView& before, const ClusterView& after,
                   const World& world) {
    for (const Change<kube::Node>& change : changes_in(before.nodes, after.nodes))
      if (const api::Machine* machine = world.machines.find(change.id());
          machine != nullptr && machine->status.holder.cluster_id() == cluster)
        machines.loop.add(change.id().name);
    if (before.problem != after.problem || !after.nodes.is_copy_of(before.nodes) ||
        !after.pools.is_copy_of(before.pools) || !after.pods.is_copy_of(before.pods))
      pools.wake();
  }

  Observed observed;
  RuleSetsLoop rule_sets;
  NetworksLoop networks;
  AccessLoop access;
  TracesLoop traces;
  MachinesLoop machines;
  ClustersLoop clusters;
  PoolsLoop pools;
  ReportsLoop reports;
};

Leader::Leader(Fibers& fibers, const Dependencies& dependencies,
               const kube::Cache<kube::Lease>& leases)
    : dependencies_(dependencies),
      caches_(fibers, dependencies.management,
              [this](const Snapshot& before, const Snapshot& after) { notice(before, after); }),
      writer_(fibers, dependencies.management, caches_),
      guard_(leases, writer_),
      guard_loop_(writer_, {.name = "restore-guard",
                            .reconcile = [this](Pass& pass) { guard(pass); },
                            .has_inputs = [this] { return caches_.are_core_kinds_current(); },
                            .min_interval = 20ms}) {
  guard_loop_.add("");
}

// The caches outlast the loops, and must no longer call them.
Leader::~Leader() {
  is_ending_ = true;
  guard_loop_.stop();
  loops_.reset();
}

bool Leader::is_trusted() const {
  return !is_ending_ && !guard_.has_doubts() && caches_.are_core_kinds_current();
}

void Leader::notice(const Snapshot& before, const Snapshot& after) {
  if (is_ending_) return;
  if (guard_.has_doubts() || !after.recoveries.is_copy_of(before.recoveries)) guard_loop_.add("");
  if (loops_) loops_->notice(before, after);
}

void Leader::guard(Pass& pass) {
  using Verdict = RestoreGuard::Verdict;
  pass.repeat_every(guard_.has_doubts() ? 250ms : 1s);
  const Verdict verdict = guard_.judge(pass);
  // Cancel running jobs, so that their deadlines start again after the hold.
  if (verdict >= Verdict::hold) loops_.reset();
  if (verdict == Verdict::revert) {
    NewcomerPace unpaced;
    store_memberships(pass, [&] { return pass.snapshot()->world; }, unpaced, true);
  }
  if (verdict != Verdict::go_on || loops_) return;
  const auto snapshot = pass.snapshot();
  loops_ = std::make_unique<Loops>(*this, [this] { return is_trusted(); });
  loops_->notice({}, *snapshot);
}

std::vector<api::Problem> Leader::problems() const {
  std::vector<api::Problem> problems = caches_.unreadable();
  guard_loop_.add_problems(problems);
  if (!loops_) return problems;
  for (const Loop* loop : loops_->all()) loop->add_problems(problems);
  loops_->clusters.add_problems(problems);
  // Several tenants may fail to write one shared object.
  std::set<std::tuple<std::string, std::string, std::string>> listed;
  std::erase_if(problems, [&](const api::Problem& one) {
    return !listed.emplace(one.kind, one.name, one.message).second;
  });
  return problems;
}

metrics::Observation Leader::observation() {
  metrics::Observation seen = writer_.counters;
  observe(caches_.snapshot()->world, seen);
  guard_loop_.observe(seen);
  if (loops_)
    for (const Loop* loop : loops_->all()) loop->observe(seen);
  if (guard_.has_doubts()) seen.unready = "the management cluster may have been restored";
  if (!caches_.are_all_current()) seen.unready = "it cannot yet watch every kind of object";
  for (const api::Problem& problem : problems())
    seen.add("nimbus_controller_problem_objects", "Objects that it cannot read or write.",
             {{"kind", problem.kind}, {"name", problem.name}, {"reason", problem.reason}}, 1);
  return seen;
}

}  // namespace nimbus::controller
