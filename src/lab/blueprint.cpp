#include "lab/blueprint.h"

#include "base/error.h"
#include "base/text.h"
#include "lab/place.h"

namespace nimbus::lab {

std::string host_mac(int machine, int port) {
  return fmt::format("02:00:00:00:{:02x}:{:02x}", machine, port);
}

std::string edge_name(int edge) { return edge == 0 ? "edge" : fmt::format("edge-{}", edge + 1); }

std::map<std::string, std::string> switch_ports(const Size& size) {
  std::map<std::string, std::string> ports;
  for (int n = 1; n <= size.machines; ++n)
    ports[fmt::format("dpu-{}", n)] = fmt::format("swp{}", n);
  for (int edge = 0; edge < size.edges; ++edge)
    ports[edge_name(edge)] = fmt::format("swp{}", 64 - edge);
  return ports;
}

std::string oob_address_of(int number) { return fmt::format("192.168.0.{}", number); }

std::string bmc_address(const std::string& kind, int machine) {
  return oob_address_of((kind == "host" ? 150 : 200) + machine);
}

std::string files_address() { return oob_address_of(1) + ":8080"; }

std::string infiniband_address() { return oob_address_of(10); }

std::string worker_address() { return oob_address_of(11); }

void finish_packets_in_software(Box& box, const std::string& interface) {
  box.setup.push_back({program("ethtool"), "--offload", interface, "tx", "off", "tso", "off"});
}

void skip_duplicate_detection(Box& box) {
  box.sysctls["ipv6/conf/all/accept_dad"] = "0";
  box.sysctls["ipv6/conf/default/accept_dad"] = "0";
}

Blueprint Blueprint::make(const Supplies& supplies) {
  const Size& size = supplies.size;
  Blueprint lab;
  lab.boxes = {management_box(supplies), switch_box(1, size), switch_box(2, size)};
  const auto add = [&](Box box, const std::string& bridge_port) {
    lab.cables.push_back({{box.name, "oob"}, {"mgmt", bridge_port}});
    lab.boxes.front().ip_commands.push_back(fmt::format("link set {} master oob up", bridge_port));
    return lab.boxes.emplace_back(std::move(box)).name;
  };
  const auto plug_in = [&, ports = switch_ports(size)](const Box& dpu) {
    lab.cables.push_back({{dpu.name, "p0"}, {"tor-1", ports.at(dpu.name)}, fabric_mtu});
    lab.cables.push_back({{dpu.name, "p1"}, {"tor-2", ports.at(dpu.name)}, fabric_mtu});
    return add(dpu, dpu.name);
  };
  for (int n = 1; n <= size.machines; ++n) {
    const std::string dpu = plug_in(dpu_box(n, size));
    const bool is_vm = size.is_vm(n);
    const std::string host = lab.boxes.emplace_back(is_vm ? vm_box(n) : host_box(n, supplies)).name;
    // A VM's own NICs have the addresses, and are bridged to these.
    for (int port = 0; port < ports_of_host(is_vm); ++port)
      lab.cables.push_back({{host, fmt::format("eth{}", port), is_vm ? "" : host_mac(n, port)},
                            {dpu, fmt::format("pf{}hpf", port)},
                            host_mtu});
  }
  for (int edge = 0; edge < size.edges; ++edge) {
    const std::string name = plug_in(edge_box(edge, supplies));
    lab.cables.push_back(
        {{"internet", fmt::format("eth{}", edge), internet_mac(edge)}, {name, "wan"}});
    for (int port = 0; port < router_ports; ++port) {
      const int own = edge * router_ports + port;
      lab.cables.push_back({{"router", fmt::format("eth{}", own), router_mac(own)},
                            {name, fmt::format("dc{}", port)}});
    }
  }
  lab.boxes.push_back(internet_box(supplies));
  lab.boxes.push_back(router_box(size));
  add(bmc_box(supplies), "bmc");
  add(infiniband_box(supplies), "ib");
  lab.cables.push_back({{add(worker_box(supplies), "worker"), "eth0"}, {"internet", "worker"}});
  for (const ControlPlane& plane : supplies.planes)
    if (!plane.is_management())
      lab.cables.push_back(
          {{add(cluster_box(plane, size.is_bare), plane.name), "eth0"}, {"internet", plane.name}});
  return lab;
}

const Box& Blueprint::box(const std::string& name) const {
  std::vector<std::string> names;
  for (const Box& one : boxes) {
    if (one.name == name) return one;
    names.push_back(one.name);
  }
  fail("there is no box '{}'; the lab has {}", name, join(names));
}

}  // namespace nimbus::lab
