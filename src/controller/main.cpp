#include <sys/resource.h>

#include "base/command_line.h"
#include "base/signals.h"
#include "controller/loops/controller.h"
#include "http/event_loop.h"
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

void run(const Arguments& given) {
  allow_many_descriptors();
  const kube::Credentials own = kube::find_credentials(given.kubeconfig);
  kube::Credentials for_operators{given.operator_server, own.authority_pem};
  if (given.operator_server.empty()) {
    for_operators.server = own.server;
    for_operators.server_name = own.server_name;
  }
  Bundles bundles(given.bundle_address);
  signals::catch_all();
  metrics::LatestObservation latest;
  const metrics::Server server(given.metrics_address, metrics::UsualPort::controller,
                               [&] { return latest.read(); });
  http::EventLoop loop;
  const Environment environment{
      .fibers = loop,
      .connect =
          [&](const kube::Credentials& to) { return kube::https_transport(to, loop.transport()); },
      .http = loop.transport(),
      .management = own,
      .for_operators = for_operators,
      .bundles = bundles,
      .cache_directory = given.cache_directory,
      .lease = std::chrono::seconds(given.lease_seconds),
      .report = [&](metrics::Observation seen) { latest.post(std::move(seen)); }};
  loop.run([&] { run_controller(environment, signals::stop_requested); });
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
  command.action([&] { nimbus::controller::run(given); });
  return command.run(argc, argv);
}
