#include "base/command_line.h"
#include "base/signals.h"
#include "controller/reconciler.h"
#include "metrics/server.h"

namespace nimbus::controller {
namespace {

void post(metrics::Noticeboard& board, metrics::Observation seen, bool leads) {
  seen.add("nimbus_controller_leader", "Whether this controller leads.", {}, leads);
  board.post(std::move(seen));
}

// A new leader, or one that is unsure of a write, starts again from fresh lists.
void lead(const kube::Client& client, const kube::Election& election, const Doorbell& bell,
          metrics::Noticeboard& board) {
  const uint64_t term = election.term();
  const auto in_office = [&] { return election.leading(Clock::now()) && election.term() == term; };
  try {
    Reconciler reconciler(client, bell, in_office);
    while (in_office() && !signals::stop_requested()) {
      bell.wait(1s);
      reconciler.reconcile(WallClock::now());
      post(board, reconciler.observation(), true);
    }
  } catch (const Failure& problem) {
    log::warning("starting again: {}", problem.what());
  }
}

int run(const std::string& kubeconfig, Duration lease, const std::string& metrics_address) {
  const kube::Client client(kube::https_transport(kube::find_credentials(kubeconfig)),
                            "nimbus-controller");
  const Doorbell& bell = signals::catch_all();
  metrics::Noticeboard board;
  const metrics::Server server(metrics_address, metrics::UsualPort::controller,
                               [&] { return board.read(); });
  const kube::Election election(client, {api::system_namespace, "nimbus-controller"}, lease);
  while (!signals::stop_requested()) {
    if (election.leading(Clock::now())) lead(client, election, bell, board);
    post(board, {}, false);
    std::this_thread::sleep_for(200ms);
  }
  return 0;
}

}  // namespace
}  // namespace nimbus::controller

int main(int argc, char** argv) {
  std::string kubeconfig;
  std::string metrics_address;
  int lease_seconds = 15;
  nimbus::CommandLine command("nimbus-controller",
                              "Turns Machines, VPCs and attachments into what each DPU enforces.");
  command.option("--kubeconfig", kubeconfig, "Credentials for the management cluster");
  command.number("--lease-seconds", lease_seconds, 2, 600,
                 "How long a standby waits for a silent leader");
  command.option("--metrics", metrics_address,
                 "IP:PORT for metrics and health, or off; 127.0.0.1:9463 by default");
  command.action([&] {
    return nimbus::controller::run(kubeconfig, std::chrono::seconds(lease_seconds),
                                   metrics_address);
  });
  return command.run(argc, argv);
}
