#include "base/command_line.h"
#include "base/signals.h"
#include "config/platform.h"
#include "dpu_operator/operator.h"
#include "metrics/server.h"

int main(int argc, char** argv) {
  using namespace nimbus;
  dpu_operator::Settings settings{.dataplane_socket = config::default_control_socket};
  std::string kubeconfig;
  std::string metrics_address;
  int lease_seconds = 40;
  CommandLine command("nimbus-operator", "Keeps one DPU's data plane and FRR as its object says.");
  command.option("--dpu", settings.dpu, "The name of this DPU's object").required();
  command.option("--kubeconfig", kubeconfig, "This DPU's own credentials");
  command.option("--socket", settings.dataplane_socket, "The data plane's control socket");
  command.option("--uplink", settings.uplinks, "An interface to a switch; p0 and p1 by default");
  command.number("--lease-seconds", lease_seconds, 4, 3600,
                 "How long after its last heartbeat the DPU counts as silent");
  command.option("--metrics", metrics_address,
                 "IP:PORT for metrics and health, or off; 127.0.0.1:9462 by default");
  command.action([&] {
    if (settings.uplinks.empty()) settings.uplinks = {"p0", "p1"};
    for (const std::string& uplink : settings.uplinks) must(config::interface_name(uplink));
    settings.heartbeat_lifetime = std::chrono::seconds(lease_seconds);
    const kube::Client client(kube::https_transport(kube::find_credentials(kubeconfig)),
                              "nimbus-operator");
    const Doorbell& bell = signals::catch_all();
    metrics::Noticeboard board;
    const metrics::Server server(metrics_address, metrics::UsualPort::dpu_operator,
                                 [&] { return board.read(); });
    dpu_operator::Operator agent(client, settings, bell);
    for (; !signals::stop_requested(); bell.wait(1s)) {
      agent.reconcile(Clock::now());
      board.post(agent.observation());
    }
    return 0;
  });
  return command.run(argc, argv);
}
