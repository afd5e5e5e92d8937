// `tcp`: one iperf3 stream between hosts that are wired as in the lab, with no offloads.
//
//   host-1 ═ dpu-1 ─ dpu-2 ═ host-2       The DPUs run Nimbus, or Linux's VXLAN and nftables.
#include "base/files.h"
#include "base/json.h"
#include "lab/place.h"
#include "race.h"

namespace nimbus::bench {
namespace {

// A host and its DPU, each a network namespace.
struct Server {
  std::string contender;
  uint8_t number;
  unsigned mtu;

  Server other() const { return {contender, static_cast<uint8_t>(3 - number), mtu}; }
  std::string host() const { return fmt::format("{}-{}-host-{}", contender, mtu, number); }
  std::string dpu() const { return fmt::format("{}-{}-dpu-{}", contender, mtu, number); }
  Ip4 gateway() const { return {{10, 10, number, 0}}; }
  Ip4 address() const { return {{10, 10, number, 1}}; }
  Prefix subnet() const { return {gateway(), 31}; }
  Ip4 vtep() const { return {{192, 0, 2, number}}; }
  Ip4 uplink() const { return {{198, 51, 100, number}}; }
};

Command inside(const std::string& space, Command command) {
  command.insert(command.begin(), {"taskset", "--cpu-list", Race::both_cpus(), "nsenter",
                                   "--net=/run/netns/" + space});
  return command;
}

void configure(const std::string& space, const std::string& commands) {
  run_checked(inside(space, {"ip", "-batch", "-"}), commands);
}

void wire(const std::array<Server, 2>& servers) {
  constexpr unsigned fabric_mtu = 9216;
  for (const Server& server : servers)
    for (const std::string& space : {server.host(), server.dpu()})
      run_checked({"ip", "netns", "add", space});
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
    run_checked(inside(server.host(),
                       {lab::program("ethtool"), "--offload", "eth0", "tx", "off", "tso", "off"}));
  }
}

void route_in_kernel(const Server& server) {
  const Server far = server.other();
  configure(
      server.dpu(),
      fmt::format("address add {0}/31 dev pf0hpf\naddress add {1}/32 dev lo\n"
                  "link add blue up address {2} mtu {3} type vxlan id {4} local {1} remote {5} "
                  "dstport 4789 nolearning noudpcsum\nneighbour add {5} lladdr {6} dev blue\n"
                  "route add {7} via {5} dev blue onlink\n",
                  server.gateway(), server.vtep(), config::default_router_mac(server.vtep()),
                  server.mtu, number(Workload::vni), far.vtep(),
                  config::default_router_mac(far.vtep()), far.subnet()));
  run_checked(inside(server.dpu(), {"tee", "/proc/sys/net/ipv4/ip_forward"}), "1");
  run_checked(inside(server.dpu(), {lab::program("nft"), "--file", "-"}),
              fmt::format(R"(table ip vpc {{
                chain outer {{ type filter hook prerouting priority raw; iif p0 notrack; }}
                chain sent {{ type filter hook output priority raw; notrack; }}
                chain forward {{
                  type filter hook forward priority filter; policy drop
                  iif pf0hpf ip saddr != {} drop
                  ct state established,new accept
                }}
              }})",
                          server.address()));
}

Command nimbus_for(const Server& server, const Contender& contender) {
  const Server far = server.other();
  const config::Interface interface{
      .port = "pf0hpf",
      .mac = Workload::host_mac,
      .addresses = {{server.address(), server.subnet(), server.gateway()}}};
  const config::Network network{
      .vtep = server.vtep(),
      .router_mac = config::default_router_mac(server.vtep()),
      .vpcs = {{.name = "blue",
                .vni = Workload::vni,
                .mtu = server.mtu,
                .interfaces = {interface},
                .routes = {{far.subnet(), far.vtep(), config::default_router_mac(far.vtep())}}}}};
  const Json platform{{"uplinks", Json::array({{{"name", "p0"}}})},
                      {"hostPorts", Json::array({{{"name", "pf0hpf"}}})},
                      {"controlSocket", contender.path(server.dpu())},
                      {"metrics", "off"}};
  const std::string file = contender.path(server.dpu() + ".json");
  write_file(file, serialise({{"platform", platform}, {"network", config::to_json(network)}}));
  return inside(server.dpu(), {lab::program("nimbus-dataplane"), "--config", file});
}

class Path {
 public:
  Path(const std::string& name, unsigned mtu)
      : servers_{{{name, 1, mtu}, {name, 2, mtu}}},
        contender_{name, fmt::format("/run/tcp-{}-{}", name, mtu)} {
    make_directories(contender_.directory);
    wire(servers_);
    for (const Server& server : servers_) {
      if (name == "kernel")
        route_in_kernel(server);
      else
        contender_.processes.emplace_back(nimbus_for(server, contender_), contender_.path("log"));
    }
    contender_.processes.emplace_back(inside(servers_[1].host(), {"iperf3", "--server"}),
                                      contender_.path("iperf3"));
    if (!eventually([&] { return iperf({"--bytes", "1M"}).status == 0; }, 60s))
      fail("{} carries no TCP: {}", name, iperf({"--bytes", "1M"}).output);
  }

  double gigabits_per_second(Duration sample) const {
    const Finished done =
        iperf({"--json", "--omit", "1", "--time", std::to_string((sample + 999ms) / 1s)});
    const Field rate = Field::parse_json(done.output)["end"]["sum_received"]["bits_per_second"];
    if (!rate) fail("iperf3 has failed over {}: {}", contender_.name, done.output);
    return rate.json().get<double>() / 1e9;
  }

 private:
  Finished iperf(Command options) const {
    options.insert(options.begin(), {"iperf3", "--connect-timeout", "1000", "--client",
                                     servers_[1].address().text()});
    return run(inside(servers_[0].host(), options));
  }

  std::array<Server, 2> servers_;
  Contender contender_;
};

}  // namespace

std::vector<Measurement> tcp(const Settings& settings) {
  const Race race;
  std::vector<Measurement> results;
  for (const unsigned mtu : {config::largest_mtu, 1500U}) {
    Measurement ours{fmt::format("mtu-{}", mtu), "nimbus", "Gbit/s"};
    Measurement theirs{ours.name, "kernel", ours.unit};
    const Path nimbus(ours.contender, mtu);
    const Path kernel(theirs.contender, mtu);
    for (int round = 0; round < settings.rounds; ++round) {
      ours.rounds.push_back(nimbus.gigabits_per_second(settings.sample));
      theirs.rounds.push_back(kernel.gigabits_per_second(settings.sample));
    }
    results.insert(results.end(), {ours, theirs});
  }
  return results;
}

}  // namespace nimbus::bench
