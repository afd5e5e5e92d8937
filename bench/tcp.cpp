// `tcp`: one iperf3 stream through two DPUs that run Nimbus, or Linux's VXLAN and nftables.
#include "base/files.h"
#include "base/json.h"
#include "lab/place.h"
#include "race.h"
#include "wiring.h"

namespace nimbus::bench {
namespace {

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

class Path {
 public:
  Path(const std::string& name, unsigned mtu)
      : servers_(wire(fmt::format("{}-{}", name, mtu), mtu, name != "kernel")),
        contender_{name, fmt::format("/run/tcp-{}-{}", name, mtu)} {
    make_directories(contender_.directory);
    for (const Server& server : servers_) {
      if (name.starts_with("kernel"))
        route_in_kernel(server);
      else
        contender_.processes.emplace_back(server.dataplane(server.platform(), server.network()),
                                          contender_.path("log"));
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
  for (const unsigned mtu : {limits::max_mtu, 1500U}) {
    std::list<Path> paths;
    const size_t first = results.size();
    // `kernel` alone has hosts that make no large segments.
    for (const char* contender : {"nimbus", "kernel-offloads", "kernel"}) {
      paths.emplace_back(contender, mtu);
      results.push_back({fmt::format("mtu-{}", mtu), contender, "Gbit/s"});
    }
    for (int round = 0; round < settings.rounds; ++round)
      for (size_t nth = first; const Path& path : paths)
        results[nth++].rounds.push_back(path.gigabits_per_second(settings.sample));
  }
  return results;
}

}  // namespace nimbus::bench
