#include "controller/fleet/crew.h"

#include "base/text.h"
#include "controller/frozen.h"
#include "controller/machine/steps.h"
#include "kube/reflector.h"

namespace nimbus::controller {
namespace {

using Logins = std::map<std::string, Result<redfish::Login>>;  // By part.

Result<redfish::Login> login_in(const std::string& name, const Objects<kube::Secret>& secrets) {
  const kube::Secret* secret = secrets.find(Name{api::system_namespace, name});
  if (secret == nullptr) return error("there is no Secret {}/{}", api::system_namespace, name);
  // A Secret made from files has their line ends.
  const auto line = [&](const char* key) {
    const std::string text = secret->value(key);
    return text.substr(0, text.find_last_not_of("\r\n") + 1);
  };
  redfish::Login login{line("username"), line("password"), secret->value("ca.crt"),
                       secret->value("pinned.crt")};
  if (login.username.empty() || login.authority_pem.empty() == login.pinned_pem.empty())
    return error("Secret {} needs username, password, and one of ca.crt and pinned.crt",
                 secret->meta.id.text());
  return login;
}

Logins logins_of(const api::Machine& machine, const Objects<kube::Secret>& secrets) {
  Logins logins;
  for (const auto& [part, bmc] : machine.bmcs()) logins[part] = login_in(bmc.secret, secrets);
  return logins;
}

}  // namespace

class Crew::Hand {
 public:
  Hand(const Crew& crew, std::string uid) : crew_(crew), uid_(std::move(uid)) {}

  const std::string& uid() const { return uid_; }
  Job& job() { return job_; }

  void collect(const std::string& machine, Observed& observed) {
    if (job_.is_running()) return;
    if (reading_ && !job_.was_cancelled()) observed.readings[machine] = std::move(*reading_);
    if (attempt_ && !job_.was_cancelled()) observed.attempts[machine] = std::move(*attempt_);
    reading_.reset();
    attempt_.reset();
  }

  void dispatch(const api::Machine& machine, const std::shared_ptr<const World>& world,
                const Objects<kube::Secret>& secrets, Observed& observed) {
    const api::MachineStatus& status = machine.status;
    const std::string& name = machine.meta.id.name;
    const Worker worker =
        status.steps.empty() ? Worker::planner : worker_of(status.steps.front().action);
    const bool has_moved_on = status.progress.serial != serial_;
    if (job_.is_running()) {
      if (is_surveying_ ? has_moved_on && worker != Worker::planner : has_moved_on) job_.cancel();
      return;
    }
    if (reading_ || attempt_ || is_unheeded(name, status.progress, observed)) return;

    const api::Timers& timers = world->zone(machine.spec.zone)->spec.lifecycle.timers;
    const bool is_due =
        !observed.readings.contains(name) || Clock::now() >= surveyed_ + timers.check;
    // A BMC that hangs is always due again, so a step in the cluster gets every other turn.
    const bool is_urgent =
        worker == Worker::bmc || (worker == Worker::cluster && (has_moved_on || is_surveying_));
    // Nothing that is out of service is judged by its BMCs, and they may have been taken away.
    if (is_due && !is_urgent && !api::is_parked(status.state))
      return start_survey(machine, logins_of(machine, secrets));
    // A cluster that has yet to answer a new controller must not be taken for one that is down.
    const Name cluster = status.holder.cluster_id();
    const bool is_being_called =
        world->clusters.find(cluster) && !observed.clusters.contains(cluster);
    if (worker == Worker::planner || (worker == Worker::cluster && is_being_called)) return;
    if (worker == Worker::bmc || has_moved_on) observed.readings.erase(name);
    if (has_moved_on) backoff_ = {100ms, std::min<Duration>(timers.check / 4, 30s)};
    const bool is_repeat = !has_moved_on && status.progress.memo == memo_;
    serial_ = status.progress.serial;
    memo_ = status.progress.memo;
    start_errand(machine, world, logins_of(machine, secrets), observed,
                 is_repeat ? backoff_.next() : Duration());
  }

  void log_out() {
    job_.finish();
    lines_.clear();
  }

 private:
  struct Line {
    std::string address;
    redfish::Login login;
    std::unique_ptr<redfish::Bmc> bmc;
  };

  // Whether the last attempt found something that has yet to be stored.
  static bool is_unheeded(const std::string& machine, const api::Progress& progress,
                          const Observed& observed) {
    const auto last = observed.attempts.find(machine);
    if (last == observed.attempts.end() || !last->second.is_about(progress)) return false;
    const Outcome& outcome = last->second.outcome;
    return outcome.kind != Outcome::Kind::pending ||
           outcome.memo.value_or(progress.memo) != progress.memo;
  }

  redfish::Bmc& bmc_of(const api::Machine& machine, const std::string& part, const Logins& logins,
                       const std::stop_token& stop) {
    const std::string address = machine.bmcs().at(part).address;
    const redfish::Login login = must(logins.at(part));
    Line& line = lines_[part];
    if (!line.bmc || line.address != address || line.login != login) {
      const auto send = [client = http::Client()](const http::Request& out) {
        return client.send(out);
      };
      line = {address, login,
              std::make_unique<redfish::Bmc>(must(redfish::Address::parse(address)), login,
                                             guarded(send, crew_.workshop_.is_in_office))};
    }
    line.bmc->heed(stop);
    return *line.bmc;
  }

  void start_survey(const api::Machine& machine, const Logins& logins) {
    is_surveying_ = true;
    surveyed_ = Clock::now();
    const auto survey = [this, machine, logins](const std::stop_token& stop) {
      Reading reading;
      for (const auto& [part, login] : logins) {
        try {
          reading[part] = bmc_of(machine, part, logins, stop).survey();
        } catch (const std::exception& problem) {
          reading[part] = error("{}: {}", describe_part(part), excerpt(problem.what(), 500));
        }
      }
      reading_ = std::move(reading);
    };
    job_.start(survey, machine.status.steps.empty() ? nullptr : &crew_.bell_);
  }

  Outcome attempt(const Situation& situation, const Logins& logins, const std::stop_token& stop) {
    const api::Step& step = situation.status().steps.front();
    try {
      if (stop.stop_requested() || !crew_.workshop_.is_in_office()) return step_pending("");
      if (worker_of(step.action) == Worker::cluster)
        return run_cluster_errand(situation, crew_.workshop_);
      return run_bmc_errand(situation, bmc_of(situation.machine, step.part, logins, stop),
                            crew_.workshop_, stop);
    } catch (const redfish::Refused& refusal) {
      return step_failed("{}", refusal.what());
    } catch (const http::WrongDigest& refusal) {
      return step_failed("{}", refusal.what());
    } catch (const std::exception& problem) {
      return step_pending("{}", one_line(problem.what()));
    }
  }

  void start_errand(const api::Machine& machine, const std::shared_ptr<const World>& world,
                    const Logins& logins, const Observed& observed, Duration delay) {
    is_surveying_ = false;
    Observed own;
    const Name cluster = machine.status.holder.cluster_id();
    if (const ClusterView* view = observed.cluster(cluster))
      own.clusters[cluster] = {.client = view->client, .authority_pem = view->authority_pem};
    const auto errand = [=, this](const std::stop_token& stop) {
      kube::pause(stop, delay);
      const Situation situation{machine, *world->zone(machine.spec.zone), *world, own,
                                WallClock::now()};
      attempt_ = {machine.status.progress, attempt(situation, logins, stop)};
    };
    job_.start(errand, &crew_.bell_);
  }

  const Crew& crew_;
  std::string uid_;
  bool is_surveying_ = false;
  Instant surveyed_;
  int64_t serial_ = -1;  // With the memo, what the last errand was for.
  std::string memo_;
  Backoff backoff_{100ms, 30s};

  // The job's, while it runs.
  std::map<std::string, Line> lines_;
  std::optional<Reading> reading_;
  std::optional<Attempt> attempt_;
  Job job_;
};

Crew::Crew(const Workshop& workshop, const Doorbell& bell) : workshop_(workshop), bell_(bell) {}

Crew::~Crew() {
  std::vector<std::jthread> leaving;
  for (const auto& [machine, hand] : hands_) leaving.emplace_back(&Hand::log_out, hand.get());
}

void Crew::collect(Observed& observed) {
  for (const auto& [machine, hand] : hands_) hand->collect(machine, observed);
}

void Crew::dispatch(const std::shared_ptr<const World>& world, const Objects<kube::Secret>& secrets,
                    Observed& observed) {
  std::erase_if(hands_, [&](const auto& item) {
    const auto& [name, hand] = item;
    const api::Machine* machine = world->machines.find(name);
    if (machine != nullptr && machine->meta.uid == hand->uid()) return false;
    observed.readings.erase(name);
    observed.attempts.erase(name);
    hand->job().cancel();
    return !hand->job().is_running();
  });
  for (const api::Machine& machine : world->machines) {
    if (!machine.is_managed() || machine.status.state == api::State::unknown ||
        world->zone(machine.spec.zone) == nullptr || is_frozen(machine, *world))
      continue;
    auto& hand = hands_[machine.meta.id.name];
    if (!hand) hand = std::make_unique<Hand>(*this, machine.meta.uid);
    if (hand->uid() == machine.meta.uid) hand->dispatch(machine, world, secrets, observed);
  }
}

}  // namespace nimbus::controller
