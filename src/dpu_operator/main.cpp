#include "base/command_line.h"
#include "base/signals.h"
#include "config/platform.h"
#include "dpu_operator/operator.h"

int main(int argc, char** argv) {
  using namespace nimbus;
  dpu_operator::Settings settings{.dataplane_socket = config::default_control_socket};
  std::string kubeconfig;
  int lease_seconds = 40;
  CommandLine command("nimbus-operator", "Keeps one DPU's data plane and FRR as its object says.");
  command.option("--dpu", settings.dpu, "The name of this DPU's object").required();
  command.option("--kubeconfig", kubeconfig, "This DPU's own credentials");
  command.option("--socket", settings.dataplane_socket, "The data plane's control socket");
  command.option("--uplink", settings.uplinks, "An interface to a switch; p0 and p1 by default");
  command.number("--lease-seconds", lease_seconds, 4, 3600,
                 "How long after its last heartbeat the DPU counts as silent");
  command.action([&] {
    if (settings.uplinks.empty()) settings.uplinks = {"p0", "p1"};
    for (const std::string& uplink : settings.uplinks) must(config::interface_name(uplink));
    settings.heartbeat_lifetime = std::chrono::seconds(lease_seconds);
    const kube::Client client(kube::https_transport(kube::find_credentials(kubeconfig)),
                              "nimbus-operator");
    const Doorbell& bell = signals::catch_all();
    dpu_operator::Operator agent(client, settings, bell);
    for (; !signals::stop_requested(); bell.wait(1s)) agent.reconcile(Clock::now());
    return 0;
  });
  return command.run(argc, argv);
}
