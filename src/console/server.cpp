#include "console/server.h"

#include "api/bmc_secrets.h"
#include "api/console.h"
#include "api/zone.h"
#include "base/crypto.h"
#include "base/signals.h"
#include "base/x509.h"
#include "console/console.h"
#include "kube/cache.h"
#include "kube/role_binding.h"
#include "kube/status.h"
#include "kube/workloads.h"
#include "redfish/session.h"
#include "tunnel/tls_proxy.h"

namespace nimbus::console {
namespace {

using api::ConsoleSession;
using api::Machine;

constexpr Duration session_lifetime = 1min;
constexpr Duration note_interval = 5s;

// "https://bmc:443" has the host "bmc".
std::string host_in(const std::string& url) {
  const std::string authority = split(url, '/').at(2);
  return authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                    : split(authority, ':').front();
}

// Only a password that the BMC is known to have is tried.
std::optional<BmcLogin> login_of(const Machine& machine, const kube::Objects<kube::Secret>& secrets,
                                 const std::string& cipher_suite) {
  namespace key = api::bmc_secret::key;
  const api::BmcAccess& access = machine.spec.bmc.value();
  const kube::Secret* secret = secrets.find(api::bmc_secret::name_of(machine, api::the_host));
  if (secret == nullptr && machine.status.predates_lockdown())
    secret = secrets.find(kube::Name{api::system_namespace, access.secret});
  const auto address = redfish::Address::parse(access.address);
  if (secret == nullptr || !address || secret->value(key::password).empty()) return std::nullopt;
  return BmcLogin{host_in(address->url), std::string(trim(secret->value(key::username))),
                  std::string(trim(secret->value(key::password))), cipher_suite};
}

// A Join has a memo once it is seen to be failing.
bool is_failing_to_boot(const Machine& machine) {
  return machine.status.is_at(api::Action::join) && !machine.status.progress.memo.empty();
}

bool has_note(const Machine& machine) {
  return machine.console.starts_with(fmt::format("{} ", machine.status.progress.serial));
}

bool is_late_to_boot(const Machine& machine, const kube::Objects<api::Zone>& zones) {
  const api::MachineStatus& status = machine.status;
  const api::Zone* zone = zones.find(api::zone_object_name(machine.spec.zone));
  return zone != nullptr &&
         (status.is_at(api::Action::join) || status.is_at(api::Action::await_boot_files)) &&
         WallClock::now() > status.progress.since + zone->spec.lifecycle.timers.boot / 2;
}

class Server {
 public:
  Server(const kube::Client& client, const Settings& settings, const std::function<void()>& wake)
      : client_(client),
        settings_(settings),
        machines_(client, wake),
        sessions_(client, wake),
        secrets_(client, wake, {.namespace_name = api::system_namespace}),
        namespaces_(client, wake),
        bindings_(client, wake),
        zones_(client, nullptr),
        listener_(settings.listen, identity_,
                  [this](tunnel::Stream& caller) { serve_caller(caller); }) {}

  void update() {
    if (!machines_.is_current() || !namespaces_.is_current() || !bindings_.is_current() ||
        !secrets_.synced()) {
      const std::scoped_lock lock(mutex_);
      for (const auto& [uid, console] : consoles_) console->suspend();
      return;
    }
    follow_machines();
    attempt([&] { follow_rights(); });
    for (const ConsoleSession& session : sessions_.snapshot()) attempt([&] { answer(session); });
    const bool is_time = Clock::now() >= next_notes_;
    if (is_time) next_notes_ = Clock::now() + note_interval;
    for (const auto zones = zones_.snapshot(); const Machine& machine : machines_.snapshot())
      if ((is_failing_to_boot(machine) || is_late_to_boot(machine, zones)) &&
          (is_time || !has_note(machine)))
        attempt([&] { note_last_lines(machine); });
  }

 private:
  struct Admission {
    std::shared_ptr<Console> console;
    Asker asker;
  };

  static tunnel::KeyPair new_identity() {
    const std::string key = x509::new_key();
    return {x509::self_signed(key, "nimbus-console", "127.0.0.1"), key};
  }

  static void attempt(const std::function<void()>& write) try {
    write();
  } catch (const Failure& problem) {
    if (!kube::is_a_lost_race(problem)) log::warning("{}", problem.what());
  }

  // The UID of the Namespace that may use its console. Empty if there is none.
  std::string tenant_of(const Machine& machine) const {
    const api::Holder& holder = machine.status.holder;
    const auto namespaces = namespaces_.snapshot();
    const kube::Namespace* ns = namespaces.find(holder.tenant);
    const bool is_its = holder.is_a_tenant() && machine.is_open_to(holder.tenant) &&
                        ns != nullptr && !ns->meta.deleting && ns->meta.uid == holder.tenant_uid &&
                        !machine.meta.read_error;
    return is_its ? holder.tenant_uid : "";
  }

  void follow_machines() {
    const auto secrets = secrets_.snapshot();
    const std::scoped_lock lock(mutex_);
    auto gone = std::exchange(consoles_, {});
    for (const Machine& machine : machines_.snapshot()) {
      if (!machine.is_managed()) continue;
      const std::string& uid = machine.meta.uid;
      auto known = gone.extract(uid);
      auto& console = consoles_[uid] =
          known ? known.mapped() : std::make_shared<Console>(machine.meta.id.name, path_of(uid));
      console->set(login_of(machine, secrets, settings_.cipher_suite), tenant_of(machine));
    }
    for (auto& [uid, console] : gone) {
      console->suspend();
      console.reset();
      remove_tree(path_of(uid));
    }
  }

  // Whoever has lost a right in a Namespace may be among its viewers, or hold one of its sessions.
  // We do not know who those are, so all must ask again.
  void follow_rights() {
    const auto bindings = bindings_.snapshot();
    if (bindings.is_copy_of(followed_bindings_)) return;
    std::set<std::string> narrowed;
    for (const kube::RoleBinding& before : followed_bindings_)
      if (const kube::RoleBinding* now = bindings.find(before.meta.id);
          now == nullptr || !std::ranges::includes(now->subjects, before.subjects))
        narrowed.insert(before.meta.id.namespace_name);
    for (const std::string& name : narrowed)
      for (const ConsoleSession& session :
           client_.list_all<ConsoleSession>({.namespace_name = name}))
        client_.remove(ConsoleSession::kind, {.id = session.meta.id});

    const std::scoped_lock lock(taking_, mutex_);
    for (const Machine& machine : machines_.snapshot())
      if (const auto found = consoles_.find(machine.meta.uid);
          found != consoles_.end() && narrowed.contains(machine.status.holder.tenant))
        found->second->dismiss_viewers();
    followed_bindings_ = bindings;
  }

  std::string path_of(const std::string& uid) const { return settings_.directory + "/" + uid; }

  // A tenant is told the same of a Machine that does not exist as of another's.
  Result<Admission> admission_of(const ConsoleSession& session) const {
    const std::string& asking = session.meta.id.namespace_name;
    const auto machines = machines_.snapshot();
    const Machine* machine = machines.find(session.spec.machine);
    const std::scoped_lock lock(mutex_);
    if (machine == nullptr || !machine->is_open_to(asking) ||
        !consoles_.contains(machine->meta.uid) ||
        (asking != api::system_namespace && tenant_of(*machine).empty()))
      return error("{} holds no Machine {} that has a BMC", asking, session.spec.machine);
    const Admission admission{consoles_.at(machine->meta.uid),
                              asking == api::system_namespace ? Asker() : tenant_of(*machine)};
    if (const std::string problem = admission.console->problem();
        !problem.empty() && !session.spec.is_for_log)
      return error(
          "{}", admission.asker ? "its console is not connected; ask the platform team" : problem);
    return admission;
  }

  void answer(const ConsoleSession& session) {
    if (session.meta.deleting) return;
    if (WallClock::now() >
        parse_timestamp(session.meta.created).value_or(WallTime()) + session_lifetime)
      return client_.remove(ConsoleSession::kind, session.meta);
    if (!session.status.ready.reason.empty()) return;
    const auto admission = admission_of(session);
    const ConsoleSession::Status status =
        admission ? ConsoleSession::Status{{true, "Admitted", "its console can be called"},
                                           settings_.advertised,
                                           identity_.certificate}
                  : ConsoleSession::Status{{false, "Refused", admission.error().what()}};
    if (const auto stored = kube::update_status(client_, session, status))
      sessions_.note_write(*stored);
  }

  void note_last_lines(const Machine& machine) const {
    std::unique_lock lock(mutex_);
    const auto found = consoles_.find(machine.meta.uid);
    const std::string lines = found != consoles_.end() ? found->second->last_lines() : "";
    lock.unlock();
    const std::string note = fmt::format("{} {}", machine.status.progress.serial, lines);
    if (!lines.empty() && note != machine.console)
      client_.annotate(Machine::kind, machine.meta.id, Machine::console_annotation, note);
  }

  // A secret is good once, which our copy of the sessions may be too late to show.
  ConsoleSession take_session(const std::string& secret) {
    const std::string digest = sha256_hex(secret);
    for (const ConsoleSession& session : sessions_.snapshot()) {
      if (session.spec.secret_digest != digest || session.meta.deleting) continue;
      const auto stored = client_.get(ConsoleSession::kind, session.meta.id);
      if (!stored || kube::Meta::read(*stored).deleting) continue;
      client_.remove(ConsoleSession::kind, {.id = session.meta.id});
      return session;
    }
    fail("there is no such ConsoleSession");
  }

  void serve_caller(tunnel::Stream& caller) {
    const std::string secret = caller.read_line();
    std::string history;
    Fd live;
    try {
      const std::scoped_lock lock(taking_);
      const ConsoleSession session = take_session(secret);
      const auto [console, asker] = must(admission_of(session));
      if (session.spec.is_for_log)
        history = console->log_for(asker);
      else
        live = console->join(asker);
    } catch (const Failure& problem) {
      return caller.write(one_line(problem.what()) + "\n");
    }
    caller.write(fmt::format("{}\n", admitted));
    if (!live) return caller.write(history);
    tunnel::Stream console(std::move(live));
    splice(caller, console);
  }

  const kube::Client& client_;
  const Settings& settings_;
  const tunnel::KeyPair identity_ = new_identity();
  kube::Cache<Machine> machines_;
  kube::Cache<ConsoleSession> sessions_;
  kube::Cache<kube::Secret> secrets_;
  kube::Cache<kube::Namespace> namespaces_;
  kube::Cache<kube::RoleBinding> bindings_;
  kube::Cache<api::Zone> zones_;
  kube::Objects<kube::RoleBinding> followed_bindings_;
  Instant next_notes_;
  std::mutex taking_;  // Held from the taking of a session until its caller is a viewer.
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Console>> consoles_;  // By the Machine's UID.
  tunnel::TlsServer listener_;
};

}  // namespace

void serve(const kube::Client& client, const Settings& settings) {
  make_directories(settings.directory);
  const Notifier& notifier = signals::catch_all();
  Server server(client, settings, notifier.as_callback());
  for (; !signals::stop_requested(); notifier.wait(1s)) {
    server.update();
    std::this_thread::sleep_for(100ms);  // A fleet's changes are taken in together.
  }
}

}  // namespace nimbus::console
