// Each port gets one finding: the first thing to mend.
#include "config/device.h"
#include "doctor/ports.h"

namespace nimbus::doctor {
namespace {

using Trouble = std::optional<std::pair<std::string, std::string>>;  // What was found; the remedy.

// How mlx5 names the function behind a switch port. Empty for an uplink.
std::string representor_for(const std::string& switch_port) {
  for (const char* kind : {"vf", "sf"})
    if (const auto at = switch_port.find(kind); at != std::string::npos)
      return switch_port.substr(at);
  return switch_port.find("pf") != std::string::npos ? "vf65535" : "";
}

// DPDK also takes a PF and a controller before the function, and a bare number for a VF. A PF
// alone is an uplink.
std::string function_in(const std::string& representor) {
  if (representor.starts_with("pf") && parse_number<unsigned>(representor.substr(2))) return "";
  if (parse_number<unsigned>(representor)) return "vf" + representor;
  return representor_for(representor);
}

// If the two differ, the kernel is shielded from another port than the host's.
Trouble mismatch(const config::Port& port, const Link& link) {
  const std::string address = config::pci_address_of(port.device);
  if (address.empty()) return {};
  // In multiport mode, every port is opened by the card's first function, and names its own.
  const std::string representor = config::representor_of(port.device);
  const std::string own = representor.starts_with("pf") && representor.size() > 2
                              ? address.substr(0, address.size() - 1) + representor[2]
                              : address;
  if (!link.pci_address.empty() && link.pci_address != own)
    return {{fmt::format("{} is at {}, not {}", port.interface, link.pci_address, own),
             fmt::format("Begin its device with {}", link.pci_address)}};
  const std::string actual = representor_for(link.switch_port);
  if (link.switch_port.empty() || actual == function_in(representor)) return {};
  return {{fmt::format("{} is switch port {}, which its device does not name", port.interface,
                       link.switch_port),
           actual.empty() ? "Take the representor out of its device"
                          : fmt::format("Give its device representor={}", actual)}};
}

Trouble other_owner(const std::string& name, const Link& link) {
  if (!link.ovs_bridge.empty())
    return {{fmt::format("{} is in the Open vSwitch bridge {}", name, link.ovs_bridge),
             fmt::format("Run `ovs-vsctl del-br {}`, and set CREATE_OVS_BRIDGES=\"no\" in "
                         "/etc/mellanox/mlnx-ovs.conf",
                         link.ovs_bridge)}};
  if (link.master == "ovs-system")
    return {{fmt::format("{} is in the datapath of an Open vSwitch that does not answer", name),
             fmt::format("Run `ovs-dpctl del-if ovs-system {}`", name)}};
  if (!link.master.empty())
    return {{fmt::format("{} belongs to {}", name, link.master),
             fmt::format("Run `ip link set {} nomaster`", name)}};
  return {};
}

// A host port needs none of this: the data plane sets its MTU, and lowers it while it is in no VPC.
Trouble unfit_uplink(const std::string& name, const Link& link, FabricNeeds needs) {
  if (!link.is_up)
    return {{fmt::format("{} is down", name), fmt::format("Run `ip link set {} up`", name)}};
  if (!link.has_carrier)
    return {{fmt::format("{} has no carrier", name), "Check its cable and the switch's port"}};
  if (link.mtu < needs.mtu)
    return {{fmt::format("{} has MTU {}, and the network needs {}", name, link.mtu, needs.mtu),
             fmt::format("Run `ip link set {} mtu {}`, and have it set at each boot", name,
                         needs.mtu)}};
  if (needs.unnumbered_bgp && !link.has_link_local)
    return {{fmt::format("{} has no IPv6 link-local address, which BGP needs", name),
             fmt::format("Run `sysctl net/ipv6/conf/{0}/disable_ipv6=0 "
                         "net/ipv6/conf/{0}/addr_gen_mode=3`",
                         name)}};
  return {};
}

Trouble trouble_with(const config::Port& port, const PortFacts& facts, FabricNeeds needs) {
  const std::string address = config::pci_address_of(port.device);
  if (!address.empty() && !facts.functions.contains(address))
    return {{fmt::format("there is no PCI device {}", address),
             "Correct its device; `lspci -D` lists the addresses"}};
  if (port.interface.empty()) return {};
  const auto found = facts.links.find(port.interface);
  if (found == facts.links.end())
    return {{fmt::format("there is no interface {}", port.interface),
             "Correct its interface; `ip link` lists them. A BlueField has representors only in "
             "DPU mode and switchdev mode"}};
  const Link& link = found->second;
  if (Trouble trouble = mismatch(port, link)) return trouble;
  if (Trouble trouble = other_owner(port.interface, link)) return trouble;
  return port.is_uplink() ? unfit_uplink(port.interface, link, needs) : Trouble();
}

}  // namespace

Findings judge_ports(const config::Platform& platform, const PortFacts& facts, FabricNeeds needs) {
  Findings findings;
  for (const config::Port& port : platform.ports) {
    const std::string check = "port " + port.name;
    if (const Trouble trouble = trouble_with(port, facts, needs))
      findings.push_back({check, trouble->first, trouble->second});
    else if (port.interface.empty())
      findings.push_back({check, port.device});
    else
      findings.push_back(
          {check,
           fmt::format("{}, MTU {}, by {}", port.interface, facts.links.at(port.interface).mtu,
                       port.device.empty() ? "a packet socket" : port.device)});
  }
  return findings;
}

}  // namespace nimbus::doctor
