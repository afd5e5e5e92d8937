#include "wiring.h"

#include "base/files.h"
#include "base/json.h"
#include "lab/place.h"
#include "race.h"

namespace nimbus::bench {

Command inside(const std::string& netns, Command command) {
  command.insert(command.begin(), {"taskset", "--cpu-list", Race::both_cpus(), "nsenter",
                                   "--net=/run/netns/" + netns});
  return command;
}

void configure(const std::string& netns, const std::string& commands) {
  run_checked(inside(netns, {"ip", "-batch", "-"}), commands);
}

std::array<Server, 2> wire(const std::string& prefix, unsigned mtu, bool offloads) {
  std::array<Server, 2> servers{{{prefix, 1, mtu}, {prefix, 2, mtu}}};
  constexpr unsigned fabric_mtu = 9216;
  for (const Server& server : servers)
    for (const std::string& netns : {server.host(), server.dpu()})
      run_checked({"ip", "netns", "add", netns});
  configure(servers[0].dpu(),
            fmt::format("link add p0 mtu {0} type veth peer p0 mtu {0} netns {1}\n", fabric_mtu,
                        servers[1].dpu()));
  for (const Server& server : servers) {
    configure(server.dpu(),
              fmt::format("link add pf0hpf up mtu {0} type veth peer eth0 mtu {0} address {1} "
                          "netns {2}\nlink set lo up\nlink set p0 up\naddress add {3}/24 dev p0\n"
                          "route add {4} via {5}\n",
                          server.mtu, Workload::host_mac, server.host(), server.uplink(),
                          server.other().vtep(), server.other().uplink()));
    configure(server.host(), fmt::format("link set eth0 up\naddress add {}/31 dev eth0\n"
                                         "route add default via {}\n",
                                         server.address(), server.gateway()));
    if (!offloads)
      run_checked(inside(server.host(), {lab::program("ethtool"), "--offload", "eth0", "tx", "off",
                                         "tso", "off"}));
  }
  return servers;
}

Json Server::platform() const {
  return {{"uplinks", Json::array({{{"name", "p0"}}})},
          {"hostPorts", Json::array({{{"name", "pf0hpf"}}})},
          {"controlSocket", path("control")},
          {"metrics", "off"}};
}

config::Network Server::network() const {
  const Server far = other();
  const config::Interface interface{
      .port = "pf0hpf", .mac = Workload::host_mac, .addresses = {{address(), subnet(), gateway()}}};
  return {
      .vtep = vtep(),
      .router_mac = config::default_router_mac(vtep()),
      .vpcs = {{.name = "blue",
                .vni = Workload::vni,
                .mtu = mtu,
                .interfaces = {interface},
                .routes = {{far.subnet(), far.vtep(), config::default_router_mac(far.vtep())}}}}};
}

Command Server::dataplane(const Json& platform, const config::Network& network) const {
  write_file(path("json"),
             serialise({{"platform", platform}, {"network", config::write_network(network)}}));
  return inside(dpu(), {lab::program("nimbus-dataplane"), "--config", path("json")});
}

}  // namespace nimbus::bench
