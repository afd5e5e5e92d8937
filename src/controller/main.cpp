#include <sys/resource.h>

#include "base/command_line.h"
#include "base/signals.h"
#include "controller/runtime/reconciler.h"
#include "metrics/server.h"

namespace nimbus::controller {
namespace {

struct Arguments {
  std::string kubeconfig;
  std::string metrics_address;
  std::string bundle_address;
  std::string operator_server;
  std::string cache_directory = "/var/cache/nimbus";
  int lease_seconds = 10;
};

// Each BMC keeps a connection open.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void post(metrics::LatestObservation& latest, metrics::Observation seen, bool leads) {
  seen.add("nimbus_controller_leader", "Whether this controller leads.", {}, leads);
  latest.post(std::move(seen));
}

// A late renewal is waited for until a rival could have taken over. To start again would add lists
// to the load of a server that is slow already.
bool still_leads(const kube::Election& election, Duration lease) {
  while (!election.leading(Clock::now()) && election.leading(Clock::now() - lease / 3))
    std::this_thread::sleep_for(20ms);
  return election.leading(Clock::now());
}

// A new leader, or one that is unsure of a write, starts again from fresh lists.
void lead(const Dependencies& dependencies, const kube::Cache<kube::Lease>& leases,
          const Notifier& notifier, metrics::LatestObservation& latest) try {
  Reconciler reconciler(dependencies, leases, notifier);
  while (dependencies.is_leader() && !signals::stop_requested()) {
    reconciler.reconcile(WallClock::now());
    // Counting every object would cost more than the other passes do.
    if (reconciler.was_periodic()) post(latest, reconciler.observation(), true);
    notifier.wait(reconciler.rest());
  }
} catch (const Failure& problem) {
  log::warning("starting again: {}", problem.what());
}

int run(const Arguments& given) {
  allow_many_descriptors();
  const kube::Credentials own = kube::find_credentials(given.kubeconfig);
  const kube::Transport transport = kube::https_transport(own);
  const kube::Client client(transport, "nimbus-controller");
  kube::Credentials for_operators{given.operator_server, own.authority_pem};
  if (given.operator_server.empty()) {
    for_operators.server = own.server;
    for_operators.server_name = own.server_name;
  }
  const std::string this_run = random_word(12);
  Bundles bundles(given.bundle_address);
  const Notifier& notifier = signals::catch_all();
  metrics::LatestObservation latest;
  const metrics::Server server(given.metrics_address, metrics::UsualPort::controller,
                               [&] { return latest.read(); });
  const Duration lease = std::chrono::seconds(given.lease_seconds);
  const kube::Cache<kube::Lease> leases(client, nullptr, {.namespace_name = api::system_namespace});
  const kube::Election election(client, leader_lease(), lease);
  while (!signals::stop_requested()) {
    const auto is_leader = [&, term = election.term()] {
      return still_leads(election, lease) && election.term() == term;
    };
    if (is_leader()) {
      const kube::Client management(kube::guarded(transport, is_leader), "nimbus-controller");
      lead({management, for_operators, bundles, given.cache_directory, this_run, is_leader}, leases,
           notifier, latest);
    }
    post(latest, {}, false);
    std::this_thread::sleep_for(100ms);
  }
  return 0;
}

}  // namespace
}  // namespace nimbus::controller

int main(int argc, char** argv) {
  nimbus::controller::Arguments given;
  nimbus::CommandLine command(
      "nimbus-controller",
      "Takes Machines through their life, and tells each DPU what to enforce.");
  command.option("--kubeconfig", given.kubeconfig, "Credentials for the management cluster");
  command.option("--bundle-address", given.bundle_address,
                 "The IP:PORT of this controller from which BMCs fetch DPUs' bundles");
  command.option("--operator-server", given.operator_server,
                 "The URL at which DPUs reach the management cluster; its own by default");
  command.option("--cache-directory", given.cache_directory, "Where firmware images are kept");
  command.number("--lease-seconds", given.lease_seconds, 2, 600,
                 "How long a standby waits for a silent leader");
  command.option("--metrics", given.metrics_address,
                 "IP:PORT for metrics and health, or off; 127.0.0.1:9463 by default");
  command.action([&] { return nimbus::controller::run(given); });
  return command.run(argc, argv);
}
