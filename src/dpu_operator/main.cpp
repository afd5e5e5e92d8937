#include "base/command_line.h"
#include "base/signals.h"
#include "config/boot.h"
#include "dpu_operator/identity.h"
#include "dpu_operator/operator.h"
#include "metrics/server.h"

namespace nimbus::dpu_operator {
namespace {

struct Arguments {
  Settings settings{.dataplane_socket = config::default_control_socket,
                    .boot = {config::boot::default_directory, "/var/cache/nimbus"}};
  std::string kubeconfig;
  std::string identity_directory;
  std::string metrics_address;
  int lease_seconds = usual_heartbeat_lifetime / 1s;
  int flap_seconds = 600;
};

void run(Arguments& given) {
  Settings& settings = given.settings;
  if (settings.uplinks.empty()) settings.uplinks = {"p0", "p1"};
  for (const std::string& uplink : settings.uplinks) must(config::interface_name(uplink));
  settings.heartbeat_lifetime = std::chrono::seconds(given.lease_seconds);
  settings.flap_window = std::chrono::seconds(given.flap_seconds);
  if (settings.dpu.empty() == given.identity_directory.empty())
    fail("give either --identity, or --dpu with credentials of its own");
  const Notifier& notifier = signals::catch_all();

  std::optional<Identity> identity;
  if (!given.identity_directory.empty()) {
    identity.emplace(given.identity_directory);
    settings.dpu = identity->dpu();
    settings.enrolment = identity->enrolment();
    while (!identity->exists() && !signals::stop_requested()) notifier.wait(200ms);
  }
  const kube::Client client(
      kube::https_transport(identity ? identity->credentials()
                                     : kube::find_credentials(given.kubeconfig)),
      "nimbus-operator");
  metrics::LatestObservation latest;
  const metrics::Server server(given.metrics_address, metrics::UsualPort::dpu_operator,
                               [&] { return latest.read(); });
  Operator agent(client, settings, notifier);
  for (; !signals::stop_requested(); notifier.wait(1s)) {
    if (signals::take_reload_request() && identity) identity->renew_now();
    agent.reconcile(Clock::now());
    latest.post(agent.observation());
  }
}

}  // namespace
}  // namespace nimbus::dpu_operator

int main(int argc, char** argv) {
  using namespace nimbus;
  dpu_operator::Arguments given;
  dpu_operator::Settings& settings = given.settings;
  CommandLine command("nimbus-operator", "Keeps one DPU's data plane and FRR as its object says.");
  command.option("--identity", given.identity_directory,
                 "Where the bundle left its name and token, and where its certificate is kept");
  command.option("--dpu", settings.dpu, "Without --identity: the name of this DPU's object");
  command.option("--kubeconfig", given.kubeconfig, "Without --identity: this DPU's credentials");
  command.option("--socket", settings.dataplane_socket, "The data plane's control socket");
  command.option("--tuning-file", settings.tuning_file, "The data plane's platform.tuningFile");
  command.option("--uplink", settings.uplinks, "An interface to a switch; p0 and p1 by default");
  command.option("--boot-directory", settings.boot.served, "What the boot server serves");
  command.option("--cache-directory", settings.boot.cache, "Where kernels and images are kept");
  command.number("--lease-seconds", given.lease_seconds, 4, 3600,
                 "How long after its last heartbeat the DPU counts as silent");
  command.number("--flap-seconds", given.flap_seconds, 1, 86400,
                 "An uplink flaps once it loses its carrier three times in this time");
  command.option("--metrics", given.metrics_address,
                 "IP:PORT for metrics and health, or off; 127.0.0.1:9462 by default");
  command.action([&] { dpu_operator::run(given); });
  return command.run(argc, argv);
}
