#include "contenders.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "config/control.h"
#include "lab/place.h"

namespace nimbus::bench {
namespace {

std::string vhost_device(const Contender& contender, int number, const std::string& socket) {
  return fmt::format("net_vhost{},iface={}", number, contender.path(socket));
}

}  // namespace

void Contender::start(Command command) {
  command.insert(command.begin(), {"taskset", "--cpu-list", std::to_string(cpu)});
  processes.emplace_back(command, path("log"));
}

void Contender::await(const std::string& file) const {
  if (!eventually([&] { return file_exists(path(file)); }, 60s))
    fail("{} did not start: {}", name, split(trim(read_file(path("log"))), '\n').back());
}

void start_nimbus(Contender& contender, const config::Network& network, const std::string& model,
                  const std::string& crypto_device) {
  const Json uplink{{"name", "fabric"},
                    {"device", vhost_device(contender, 1, "fabric")},
                    {"nextHopMac", Workload::switch_mac}};
  const Json host{{"name", "host"}, {"device", vhost_device(contender, 0, "host")}};
  const Json platform{{"uplinks", Json::array({uplink})},
                      {"hostPorts", Json::array({host})},
                      {"controlSocket", contender.path("control")},
                      {"stateDirectory", contender.path("state")},
                      {"flowFile", contender.path("flows")},
                      {"metrics", "off"},
                      {"cryptoDevice", crypto_device}};
  write_file(contender.path("config.json"), serialise({{"platform", platform}}));
  Command command{lab::program("nimbus-dataplane"), "--config", contender.path("config.json")};
  if (!contender.dataplane.empty()) command.front() = contender.dataplane;
  if (!model.empty())
    command.insert(command.begin(),
                   {"env", "LD_PRELOAD=" + lab::eswitch_model(), "NIMBUS_ESWITCH=" + model});
  contender.start(command);
  contender.await("fabric");
  config::DataplaneClient(contender.path("control")).apply(network);
}

void start_limit(Contender& contender) {
  contender.start({"dpdk-testpmd", "--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "-m",
                   "256", fmt::format("--lcores=(0,1)@{}", contender.cpu),
                   "--vdev=" + vhost_device(contender, 0, "host"),
                   "--vdev=" + vhost_device(contender, 1, "fabric"), "--", "--forward-mode=io",
                   "--total-num-mbufs=8192", "--stats-period=3600", "--no-mlockall"});
}

}  // namespace nimbus::bench
