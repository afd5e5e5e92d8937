#include "controller/runtime/jobs/worker_pool.h"

#include "base/text.h"
#include "controller/machines/steps.h"
#include "controller/model/frozen.h"

namespace nimbus::controller {
namespace {

using Logins = std::map<std::string, Result<BmcCredentials>>;  // By part.

Logins logins_of(const api::Machine& machine, const Objects<kube::Secret>& secrets) {
  Logins logins;
  for (const auto& [part, bmc] : machine.bmcs())
    logins[part] = BmcCredentials::of(machine, part, secrets);
  return logins;
}

}  // namespace

class WorkerPool::Worker {
 public:
  Worker(const WorkerPool& pool, std::string uid)
      : pool_(pool), scheduler_(pool.dependencies_.scheduler()), uid_(std::move(uid)) {}

  const std::string& uid() const { return uid_; }

  void collect(const std::string& machine, Observed& observed) {
    if (!inventory_.is_running()) {
      if (reading_ && !inventory_.was_cancelled())
        observed.readings[machine] = std::move(*reading_);
      reading_.reset();
    }
    if (!job_.is_running()) {
      if (attempt_ && !job_.was_cancelled()) observed.attempts[machine] = std::move(*attempt_);
      attempt_.reset();
    }
  }

  void dispatch(const api::Machine& machine, const World& world,
                const Objects<kube::Secret>& secrets, Observed& observed) {
    const api::MachineStatus& status = machine.status;
    const std::string& name = machine.meta.id.name;
    const Executor executor =
        status.steps.empty() ? Executor::planner : executor_of(status.steps.front().action);
    const bool has_moved_on = status.progress.serial != serial_;
    if (has_moved_on) job_.cancel();
    if (has_moved_on && executor != Executor::planner) inventory_.cancel();
    if (job_.is_running() || attempt_ || has_unstored_outcome(name, status.progress, observed))
      return;

    const api::Timers& timers = world.zone(machine.spec.zone)->spec.lifecycle.timers;
    const bool is_reading = inventory_.is_running() || reading_;
    const bool is_due =
        !observed.readings.contains(name) || scheduler_.now() >= inventory_read_at_ + timers.check;
    const bool is_urgent =
        executor == Executor::bmc || (executor == Executor::cluster && has_moved_on);
    // Nothing that is out of service is judged by its BMCs, and they may have been taken away.
    if (is_due && !is_reading && !is_urgent && !api::is_parked(status.state))
      start_inventory(machine, logins_of(machine, secrets));
    if (executor == Executor::planner || (executor == Executor::bmc && is_reading)) return;
    // A cluster that has yet to answer a new controller must not be taken for one that is down.
    const Name cluster = status.holder.cluster_id();
    if (executor == Executor::cluster && world.clusters.find(cluster) &&
        !observed.clusters.contains(cluster))
      return;
    if (executor == Executor::bmc || has_moved_on) observed.readings.erase(name);
    if (has_moved_on) backoff_ = {100ms, std::min<Duration>(timers.check / 4, 30s)};
    const bool is_repeat = !has_moved_on && status.progress.memo == memo_;
    serial_ = status.progress.serial;
    memo_ = status.progress.memo;
    start_job(machine, world, logins_of(machine, secrets), observed,
              is_repeat ? scheduler_.next_delay(backoff_) : Duration());
  }

 private:
  struct Connection {
    std::string address;
    redfish::Login login;
    std::unique_ptr<redfish::Bmc> bmc;
  };

  // Whether the last attempt found something that has yet to be stored.
  static bool has_unstored_outcome(const std::string& machine, const api::Progress& progress,
                                   const Observed& observed) {
    const auto last = observed.attempts.find(machine);
    if (last == observed.attempts.end() || !last->second.is_about(progress)) return false;
    const Outcome& outcome = last->second.outcome;
    return outcome.kind != Outcome::Kind::pending ||
           outcome.memo.value_or(progress.memo) != progress.memo;
  }

  redfish::Bmc& bmc_of(const std::string& part, const Logins& logins, const std::stop_token& stop) {
    const BmcCredentials given = must(logins.at(part));
    Connection& connection = connections_[part];
    if (!connection.bmc || connection.address != given.address.url ||
        connection.login != given.login) {
      connection = {given.address.url, given.login,
                    std::make_unique<redfish::Bmc>(
                        given.address, given.login,
                        guarded(pool_.dependencies_.http, pool_.dependencies_.is_leader))};
    }
    connection.bmc->set_stop_token(stop);
    return *connection.bmc;
  }

  void start_inventory(const api::Machine& machine, const Logins& logins) {
    inventory_read_at_ = scheduler_.now();
    inventory_ = scheduler_.start([this, machine, logins](const std::stop_token& stop) {
      Reading reading;
      for (const auto& [part, login] : logins) {
        try {
          reading[part] = bmc_of(part, logins, stop).inventory();
        } catch (const std::exception& problem) {
          reading[part] = error("{}: {}", describe_part(part), excerpt(problem.what(), 500));
        }
      }
      reading_ = std::move(reading);
      pool_.on_result_(machine.meta.id.name);
    });
  }

  Outcome attempt(const MachineContext& context, const Logins& logins,
                  const std::stop_token& stop) {
    const api::Step& step = context.status().steps.front();
    const bool is_on_a_bmc = executor_of(step.action) == Executor::bmc;
    try {
      if (stop.stop_requested() || !pool_.dependencies_.is_leader()) return step_pending("");
      if (!is_on_a_bmc) return run_cluster_job(context, pool_.dependencies_);
      redfish::Bmc& bmc = bmc_of(step.part, logins, stop);
      return run_bmc_job(context, bmc, pool_.dependencies_, stop, *logins.at(step.part));
    } catch (const Failure& problem) {
      if (is_on_a_bmc && problem.is(ErrorKind::refused)) return step_failed("{}", problem);
      return step_pending("{}", one_line(problem.what()));
    } catch (const std::exception& problem) {
      return step_pending("{}", one_line(problem.what()));
    }
  }

  void start_job(const api::Machine& machine, const World& world, const Logins& logins,
                 const Observed& observed, Duration delay) {
    Observed own;
    const Name cluster = machine.status.holder.cluster_id();
    if (const ClusterView* view = observed.cluster(cluster))
      own.clusters[cluster] = {.client = view->client, .authority_pem = view->authority_pem};
    job_ = scheduler_.start([=, this](const std::stop_token& stop) {
      scheduler_.sleep(stop, delay);
      const MachineContext context{machine, *world.zone(machine.spec.zone), world, own,
                                   scheduler_.wall_time()};
      attempt_ = {machine.status.progress, attempt(context, logins, stop)};
      pool_.on_result_(machine.meta.id.name);
    });
  }

  const WorkerPool& pool_;
  Scheduler& scheduler_;
  std::string uid_;
  Instant inventory_read_at_;
  int64_t serial_ = -1;  // With the memo, what the last job was for.
  std::string memo_;
  Backoff backoff_{100ms, 30s};

  // The tasks' own, while they run.
  std::map<std::string, Connection> connections_;
  std::optional<Reading> reading_;
  std::optional<Attempt> attempt_;
  Task inventory_;
  Task job_;
};

WorkerPool::WorkerPool(const Dependencies& dependencies,
                       std::function<void(const std::string&)> on_result)
    : dependencies_(dependencies), on_result_(std::move(on_result)) {}

// Each worker logs out of its BMCs as it ends, so they all end at once.
WorkerPool::~WorkerPool() {
  std::vector<Task> leaving;
  for (auto& [machine, worker] : workers_)
    leaving.push_back(dependencies_.scheduler().start([&own = worker](auto&) { own.reset(); }));
}

void WorkerPool::collect(const std::string& machine, const World& world, Observed& observed) {
  const auto found = workers_.find(machine);
  if (found == workers_.end()) return;
  const api::Machine* stored = world.machines.find(machine);
  if (stored != nullptr && stored->meta.uid == found->second->uid())
    return found->second->collect(machine, observed);
  observed.readings.erase(machine);
  observed.attempts.erase(machine);
  workers_.extract(found);  // Ending it takes time, in which others use the map.
}

void WorkerPool::dispatch(const api::Machine& machine, const World& world,
                          const Objects<kube::Secret>& secrets, Observed& observed) {
  if (!machine.is_managed() || machine.status.state == api::State::unknown ||
      world.zone(machine.spec.zone) == nullptr || is_frozen(machine, world))
    return;
  auto& worker = workers_[machine.meta.id.name];
  if (!worker) worker = std::make_unique<Worker>(*this, machine.meta.uid);
  if (worker->uid() == machine.meta.uid) worker->dispatch(machine, world, secrets, observed);
}

}  // namespace nimbus::controller
