#include "controller/loops/controller.h"

#include "base/crypto.h"
#include "controller/loops/leader.h"

namespace nimbus::controller {
namespace {

constexpr const char* component = "nimbus-controller";
constexpr Duration poll_interval = 100ms;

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
    Leader leader(fibers, dependencies, leases);
    for (Instant next_report; is_leader() && !should_stop(); fibers.sleep({}, poll_interval)) {
      if (fibers.now() < next_report) continue;
      report(environment, leader.observation(), true);
      next_report = fibers.now() + 1s;
    }
  }
}

}  // namespace nimbus::controller
