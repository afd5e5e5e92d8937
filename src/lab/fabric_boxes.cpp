// The switches, the DPUs and the hosts; the edge, and the Internet beyond it.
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

// A veth has no duplicates to find, and looking would cost each link a second.
void skip_duplicate_detection(Box& box) {
  box.sysctls["ipv6/conf/all/accept_dad"] = "0";
  box.sysctls["ipv6/conf/default/accept_dad"] = "0";
}

// Both switches have one AS, so neither takes a route that has been through the other.
std::string switch_config(int number, int machines) {
  std::string ports;
  for (const std::string& port : switch_ports(machines))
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

// A real NIC would finish checksums and split large segments; a veth leaves both undone.
void finish_packets_in_software(Box& box, const std::string& interface) {
  box.setup.push_back({program("ethtool"), "--offload", interface, "tx", "off", "tso", "off"});
}

// A data plane, FRR and an operator.
Box operated_box(const std::string& name, int oob_host, const std::string& host_ports,
                 const Secrets& secrets) {
  const std::string platform =
      "platform:\n"
      "  stateDirectory: /run/nimbus/state\n"
      "  flowFile: /run/nimbus/flows\n"
      "  uplinks: [{name: p0}, {name: p1}]\n"
      "  hostPorts:\n";
  Box box{.name = name};
  box.files = {{"/etc/nimbus/dataplane.yaml", platform + host_ports},
               {"/etc/nimbus/kubeconfig", secrets.kubeconfig_in_lab(box.name)}};
  box.sysctls = {{"ipv4/ip_forward", "0"}};
  skip_duplicate_detection(box);
  box.ip_commands = {fmt::format("address add 192.168.0.{}/24 dev oob", oob_host),
                     "link set oob up", "link set p0 up", "link set p1 up"};
  add_frr(box, "");
  box.processes.push_back(
      {"dataplane", {program("nimbus-dataplane"), "--config=/etc/nimbus/dataplane.yaml"}});
  box.processes.push_back({"operator",
                           {program("nimbus-operator"), "--dpu=" + box.name,
                            "--kubeconfig=/etc/nimbus/kubeconfig", "--lease-seconds=12"},
                           "frr/bgpd.vty",
                           {"/var/log"}});
  return box;
}

// The kernel takes the router advertisements, since dhcpcd 9 ignores their routes.
constexpr const char* dhcpcd_config = R"(allowinterfaces eth*
nodelay
noarp
noipv4ll
noipv6rs
nohook hostname, ntp-common.conf, chrony.conf, timesyncd.conf, openntpd.conf
option domain_name_servers, domain_search, classless_static_routes, interface_mtu
option dhcp6_name_servers, dhcp6_domain_search
)";

}  // namespace

Box switch_box(int number, int machines) {
  Box box{.name = fmt::format("tor-{}", number)};
  box.sysctls = {{"ipv4/ip_forward", "1"}, {"ipv6/conf/all/forwarding", "1"}};
  skip_duplicate_detection(box);
  box.ip_commands = {fmt::format("address add 100.65.0.{}/32 dev lo", number)};
  for (const std::string& port : switch_ports(machines))
    box.ip_commands.push_back(fmt::format("link set {} up", port));
  add_frr(box, switch_config(number, machines));
  return box;
}

Box dpu_box(int number, const Secrets& secrets) {
  std::string ports;
  for (int port = 0; port < ports_per_host; ++port)
    ports += fmt::format("    - {{name: eth{0}, interface: pf{0}hpf}}\n", port);
  return operated_box(fmt::format("dpu-{}", number), 100 + number, ports, secrets);
}

Box edge_box(const Secrets& secrets) {
  return operated_box("edge", 100, "    - {name: wan}\n", secrets);
}

Box internet_box() {
  Box box{.name = "internet"};
  box.sysctls = {{"ipv4/ip_forward", "1"}, {"ipv6/conf/all/forwarding", "1"}};
  skip_duplicate_detection(box);
  box.ip_commands = {"link set eth0 up", "address add 198.51.100.1/31 dev eth0",
                     "address add 2001:db8:ffff::1/127 dev eth0 nodad",
                     "route add 203.0.113.0/24 via 198.51.100.0",
                     "route add 2001:db8::/33 via fe80::1 dev eth0"};
  finish_packets_in_software(box, "eth0");
  return box;
}

Box host_box(int number) {
  Box box{.name = fmt::format("host-{}", number)};
  box.sysctls = {{"ipv4/ip_forward", "0"}, {"ipv6/conf/default/accept_ra_rt_info_max_plen", "128"}};
  skip_duplicate_detection(box);
  std::string& dhcp = box.files["/etc/dhcpcd.conf"] = dhcpcd_config;
  for (int port = 0; port < ports_per_host; ++port) {
    const std::string interface = fmt::format("eth{}", port);
    dhcp += fmt::format("interface {}\nia_na\n", interface);
    box.ip_commands.push_back(fmt::format("link set {} up", interface));
    finish_packets_in_software(box, interface);
  }
  box.processes = {
      {"dhcpcd", {program("dhcpcd"), "--nobackground", "--nodev"}, "", {"/var/lib/dhcpcd"}}};
  return box;
}

}  // namespace nimbus::lab
