// What is beyond the edge: a router, a DNS server, a registry, and a tenant's own router.
#include "base/json.h"
#include "lab/blueprint.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

void add_resolver(Box& box) {
  box.ip_commands.push_back(fmt::format("address add {}/32 dev lo", resolver_address));
  box.files["/etc/resolv.conf"] = fmt::format("nameserver {}\n", resolver_address);
  box.files["/etc/dnsmasq.conf"] = fmt::format(R"(listen-address={}
bind-interfaces
no-resolv
no-hosts
local=/#/
host-record=www.test,198.51.100.1,2001:db8:ffff::1
host-record=registry.test,{}
log-facility=-
)",
                                               resolver_address, registry_address);
  box.processes.push_back({"dns", {program("dnsmasq"), "--keep-in-foreground"}});
}

// It starts with links to the images that set-up has made, and what is pushed lasts as the lab
// does.
void add_registry(Box& box) {
  box.ip_commands.push_back(fmt::format("address add {}/32 dev lo", registry_address));
  box.files["/etc/registry.yaml"] =
      serialise({{"version", "0.1"},
                 {"log", {{"level", "warn"}}},
                 {"storage", {{"filesystem", {{"rootdirectory", "/run/registry"}}}}},
                 {"http", {{"addr", fmt::format("{}:80", registry_address)}}}});
  box.setup.push_back({"cp", "--recursive", "--symbolic-link", tool("registry"), "/run/registry"});
  box.setup.push_back({shared_path("scripts/lab-image"), "/run/registry", program("nimbus-archive"),
                       program("nimbus-tunnel")});
  box.processes.push_back(
      {"registry", {tool("servers/usr/bin/docker-registry"), "serve", "/etc/registry.yaml"}});
}

// What comes from the Internet takes the first edge whose link is up.
void add_link_to_edge(Box& box, int edge) {
  const std::string port = fmt::format("eth{}", edge);
  box.port_commands[port] = fmt::format(R"(address replace 198.51.100.{2}/31 dev {0}
address replace 2001:db8:ffff::{2}/127 dev {0} nodad
route replace 203.0.113.0/24 via 198.51.100.{1} metric {2}
route replace 2001:db8::/33 via fe80::1 dev {0} metric {2})",
                                        port, 2 * edge, 2 * edge + 1);
  finish_packets_in_software(box, port);
}

}  // namespace

std::string internet_mac(int edge) { return fmt::format("02:00:00:00:ff:{:02x}", edge); }

std::string router_mac(int port) { return fmt::format("02:00:00:00:fe:{:02x}", port); }

// It runs nothing, so that whoever tries a DirectConnect can bring any routing daemon.
Box router_box(const Size& size) {
  Box box{.name = "router"};
  box.sysctls["ipv6/conf/all/keep_addr_on_down"] = "1";
  skip_duplicate_detection(box);
  for (int port = 0; port < router_ports * size.edges; ++port)
    box.ip_commands.push_back(fmt::format("link set eth{} up", port));
  return box;
}

Box internet_box(const Supplies& supplies) {
  Box box{.name = "internet"};
  box.sysctls = {{"ipv4/ip_forward", "1"}, {"ipv6/conf/all/forwarding", "1"}};
  skip_duplicate_detection(box);
  for (const char* family : {"ipv4", "ipv6"})
    box.sysctls[fmt::format("{}/conf/all/ignore_routes_with_linkdown", family)] = "1";
  for (int edge = 0; edge < supplies.size.edges; ++edge) add_link_to_edge(box, edge);
  for (const ControlPlane& plane : supplies.planes) {
    if (plane.is_management()) continue;
    box.ip_commands.push_back(fmt::format("link set {0} up\naddress add {1}/31 dev {0}", plane.name,
                                          plane.overlay_gateway()));
  }
  box.ip_commands.push_back(
      fmt::format("link set worker up\naddress add {}/31 dev worker", worker_gateway));
  for (const char* pool : {endpoint_pool, public_endpoint_pool})
    box.ip_commands.push_back(fmt::format("route add {} via {}", pool, worker_overlay_address));
  add_resolver(box);
  add_registry(box);
  return box;
}

}  // namespace nimbus::lab
