// The switches, the DPUs and the edges.
#include <fmt/core.h>

#include "lab/blueprint.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

// Each daemon reads the saved config as it starts, so one that is killed comes back as it was.
void add_frr(Box& box, const std::string& config) {
  box.files["/etc/frr/frr.conf"] = config;
  box.files["/etc/frr/vtysh.conf"] = "service integrated-vtysh-config\n";
  box.setup.push_back({"install", "--directory", "--owner=frr", "--group=frr", "/run/frr"});
  const auto daemon = [](const std::string& name, const std::string& file,
                         const std::string& after) {
    return Process{name,
                   {program(name), "--config_file", file, "--vty_port=0", "--log=stdout",
                    "--log-level=notifications"},
                   after,
                   {"/var/tmp"}};
  };
  box.processes.push_back(daemon("zebra", "/dev/null", ""));
  box.processes.push_back(daemon("bfdd", "/dev/null", "frr/zserv.api"));
  box.processes.push_back(daemon("bgpd", "/etc/frr/frr.conf", "frr/bfdd.vty"));
}

// Both switches have one AS, so neither takes a route that has been through the other.
std::string switch_config(int number, const Size& size) {
  std::string ports;
  for (const auto& [far_end, port] : switch_ports(size))
    ports += fmt::format(" neighbor {} interface peer-group dpus\n", port);
  return fmt::format(R"(router bgp 65000
 bgp router-id 100.65.0.{}
 no bgp ebgp-requires-policy
 coalesce-time 100
 neighbor dpus peer-group
 neighbor dpus remote-as external
 neighbor dpus bfd
 neighbor dpus timers 3 9
 neighbor dpus timers connect 1
 neighbor dpus capability extended-nexthop
{} address-family l2vpn evpn
  neighbor dpus activate
 exit-address-family
exit
)",
                     number, ports);
}

// A data plane, FRR and an operator.
Box operated_box(const std::string& name, int oob_host, const std::string& host_ports,
                 const Command& identity, bool offloads) {
  const std::string platform =
      "platform:\n"
      "  stateDirectory: /run/disk/var/lib/nimbus\n"
      "  tuningFile: /run/disk/etc/nimbus/tuning.json\n"
      "  flowFile: /run/nimbus/flows\n"
      "  uplinks: [{name: p0}, {name: p1}]\n"
      "  hostPorts:\n";
  Box box{.name = name};
  box.files = {{"/etc/nimbus/dataplane.yaml",
                platform + host_ports + (offloads ? "  cryptoDevice: crypto_openssl\n" : "")}};
  box.sysctls = {{"ipv4/ip_forward", "0"}};
  skip_duplicate_detection(box);
  box.ip_commands = {fmt::format("address add {}/24 dev oob", oob_address_of(oob_host)),
                     "link set oob up", "link set p0 up", "link set p1 up"};
  add_frr(box, "");
  // A wire carries no large segments.
  for (const char* uplink : {"p0", "p1"})
    box.setup.push_back({program("ethtool"), "--offload", uplink, "tx-udp-segmentation", "off"});
  Command dataplane{program("nimbus-dataplane"), "--config=/etc/nimbus/dataplane.yaml"};
  if (offloads)
    dataplane.insert(dataplane.begin(), {program("env"), "LD_PRELOAD=" + eswitch_model()});
  box.processes.push_back({"dataplane", dataplane});
  box.processes.push_back(
      {"speaker", {program("nimbus-speaker"), "--config=/etc/nimbus/dataplane.yaml"}});
  Command agent{program("nimbus-operator"), "--lease-seconds=12", "--flap-seconds=8",
                "--tuning-file=/run/disk/etc/nimbus/tuning.json",
                "--cache-directory=/run/disk/var/cache/nimbus"};
  agent.insert(agent.end(), identity.begin(), identity.end());
  box.processes.push_back({"operator", agent, "frr/bgpd.vty", {"/var/log"}});
  return box;
}

}  // namespace

Box switch_box(int number, const Size& size) {
  Box box{.name = fmt::format("tor-{}", number)};
  box.sysctls = {{"ipv4/ip_forward", "1"}, {"ipv6/conf/all/forwarding", "1"}};
  skip_duplicate_detection(box);
  box.ip_commands = {fmt::format("address add 100.65.0.{}/32 dev lo", number)};
  for (const auto& [far_end, port] : switch_ports(size))
    box.ip_commands.push_back(fmt::format("link set {} up", port));
  add_frr(box, switch_config(number, size));
  return box;
}

Box dpu_box(int number, const Size& size) {
  std::string ports;
  for (int port = 0; port < ports_of_host(size.is_vm(number)); ++port)
    ports += fmt::format("    - {{name: eth{0}, interface: pf{0}hpf}}\n", port);
  Box box = operated_box(fmt::format("dpu-{}", number), 100 + number, ports,
                         {"--identity=/run/disk/etc/nimbus/identity"}, size.offloads);
  box.kind = Box::Kind::dpu;
  for (const char* uplink : {"p0", "p1"})  // As a bundle leaves them.
    box.ip_commands.push_back(fmt::format("link set {} mtu 1500", uplink));
  box.processes.push_back(
      {"boot", {program("nimbus-boot"), "--config=/etc/nimbus/dataplane.yaml"}});
  return box;
}

Box edge_box(int edge, const Supplies& supplies) {
  std::string ports = "    - {name: wan}\n";
  for (int port = 0; port < router_ports; ++port)
    ports += fmt::format("    - {{name: dc{}}}\n", port);
  const std::string name = edge_name(edge);
  Box box = operated_box(name, 100 - edge, ports,
                         {"--dpu=" + name, "--kubeconfig=/etc/nimbus/kubeconfig"}, false);
  box.files["/etc/nimbus/kubeconfig"] = supplies.management().kubeconfig_in_lab(name);
  return box;
}

}  // namespace nimbus::lab
