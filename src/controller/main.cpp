#include <sys/resource.h>

#include "base/command_line.h"
#include "base/signals.h"
#include "controller/reconciler.h"
#include "metrics/server.h"

namespace nimbus::controller {
namespace {

struct Arguments {
  std::string kubeconfig;
  std::string metrics_address;
  std::string bundle_address;
  std::string operator_server;
  std::string cache_directory = "/var/cache/nimbus";
  int lease_seconds = 15;
};

// Each BMC keeps a connection open.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void post(metrics::Noticeboard& board, metrics::Observation seen, bool leads) {
  seen.add("nimbus_controller_leader", "Whether this controller leads.", {}, leads);
  board.post(std::move(seen));
}

// A new leader, or one that is unsure of a write, starts again from fresh lists.
void lead(const Workshop& workshop, const kube::Election& election, const Doorbell& bell,
          metrics::Noticeboard& board) {
  const uint64_t term = election.term();
  const auto in_office = [&] { return election.leading(Clock::now()) && election.term() == term; };
  try {
    Reconciler reconciler(workshop, bell, in_office);
    while (in_office() && !signals::stop_requested()) {
      bell.wait(1s);
      reconciler.reconcile(WallClock::now());
      post(board, reconciler.observation(), true);
    }
  } catch (const Failure& problem) {
    log::warning("starting again: {}", problem.what());
  }
}

int run(const Arguments& given) {
  allow_many_descriptors();
  const kube::Credentials own = kube::find_credentials(given.kubeconfig);
  const kube::Client client(kube::https_transport(own), "nimbus-controller");
  Bundles bundles(given.bundle_address);
  const Workshop workshop{
      client,
      {given.operator_server.empty() ? own.server : given.operator_server, own.authority_pem},
      bundles,
      given.cache_directory,
      random_word(12)};
  const Doorbell& bell = signals::catch_all();
  metrics::Noticeboard board;
  const metrics::Server server(given.metrics_address, metrics::UsualPort::controller,
                               [&] { return board.read(); });
  const kube::Election election(client, {api::system_namespace, "nimbus-controller"},
                                std::chrono::seconds(given.lease_seconds));
  while (!signals::stop_requested()) {
    if (election.leading(Clock::now())) lead(workshop, election, bell, board);
    post(board, {}, false);
    std::this_thread::sleep_for(200ms);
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
