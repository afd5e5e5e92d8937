// The switches, the DPUs and the hosts.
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
  for (int n = 1; n <= machines; ++n)
    ports += fmt::format(" neighbor swp{} interface peer-group dpus\n", n);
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

std::string dataplane_config() {
  std::string yaml =
      "platform:\n"
      "  stateDirectory: /run/nimbus/state\n"
      "  uplinks: [{name: p0}, {name: p1}]\n"
      "  hostPorts:\n";
  for (int port = 0; port < ports_per_host; ++port)
    yaml += fmt::format("    - {{name: eth{0}, interface: pf{0}hpf}}\n", port);
  return yaml;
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
  for (int n = 1; n <= machines; ++n)
    box.ip_commands.push_back(fmt::format("link set swp{} up", n));
  add_frr(box, switch_config(number, machines));
  return box;
}

Box dpu_box(int number, const Secrets& secrets) {
  Box box{.name = fmt::format("dpu-{}", number)};
  box.files = {{"/etc/nimbus/dataplane.yaml", dataplane_config()},
               {"/etc/nimbus/kubeconfig", secrets.kubeconfig_in_lab(box.name)}};
  box.sysctls = {{"ipv4/ip_forward", "0"}};
  skip_duplicate_detection(box);
  box.ip_commands = {fmt::format("address add 192.168.0.{}/24 dev oob", 100 + number),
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

Box host_box(int number) {
  Box box{.name = fmt::format("host-{}", number)};
  box.sysctls = {{"ipv4/ip_forward", "0"}, {"ipv6/conf/default/accept_ra_rt_info_max_plen", "128"}};
  skip_duplicate_detection(box);
  std::string& dhcp = box.files["/etc/dhcpcd.conf"] = dhcpcd_config;
  for (int port = 0; port < ports_per_host; ++port) {
    const std::string interface = fmt::format("eth{}", port);
    dhcp += fmt::format("interface {}\nia_na\n", interface);
    box.ip_commands.push_back(fmt::format("link set {} up", interface));
    // A real NIC would finish checksums and split large segments; a veth leaves both undone.
    box.setup.push_back({program("ethtool"), "--offload", interface, "tx", "off"});
  }
  box.processes = {
      {"dhcpcd", {program("dhcpcd"), "--nobackground", "--nodev"}, "", {"/var/lib/dhcpcd"}}};
  return box;
}

}  // namespace nimbus::lab
