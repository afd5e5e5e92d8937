#include "config/platform.h"

#include "base/text.h"
#include "config/boot.h"
#include "config/device.h"
#include "config/limits.h"
#include "config/speaker.h"
#include "net/socket.h"

namespace nimbus::config {
namespace {

static_assert(limits::max_uplinks + limits::max_host_ports <= max_ports);

std::string read_interface_name(const Field& field) {
  const auto name = interface_name(field.text());
  if (!name) field.refuse("{}", name.error());
  return *name;
}

void check_device(const Field& field, const Port& port, bool has_hugepages) {
  // DPDK takes two spellings of an address for two devices.
  if (const std::string address = pci_address_of(port.device); !address.empty()) {
    if (address.size() < std::string_view("0000:03:00.0").size() || address != lower_case(address))
      field["device"].refuse("write the PCI address in full and in lower case, as 0000:03:00.0");
    if (!has_hugepages) field["device"].refuse("a PCI device needs `hugepages: true`");
  }
  const std::string representor = representor_of(port.device);
  if (representor.empty()) return;
  if (!is_word(representor, ""))
    field["device"].refuse("a port is one representor, such as representor=vf0");
  if (!port.is_uplink() && port.interface.empty())
    field.refuse(
        "set interface to the representor's, so that the kernel is shielded from the host");
}

bool are_one_device(const Port& one, const Port& other) {
  const std::string address = pci_address_of(one.device);
  return !address.empty() && address == pci_address_of(other.device) &&
         representor_of(one.device) == representor_of(other.device);
}

Port read_port(const Field& field, Port::Role role) {
  Port port{.role = role, .device = field["device"].text_or_empty()};
  if (port.is_uplink())
    field.allow_only({"name", "interface", "device", "nextHopMac"});
  else
    field.allow_only({"name", "interface", "device"});
  port.name = read_interface_name(field["name"]);
  if (field["interface"])
    port.interface = read_interface_name(field["interface"]);
  else if (port.device.empty())
    port.interface = port.name;
  port.next_hop_mac = field["nextHopMac"].maybe<Mac>();
  if (port.is_uplink() && port.interface.empty() && !port.next_hop_mac)
    field.refuse("set interface, to follow the kernel's routes, or nextHopMac");
  return port;
}

void add_ports(Platform& platform, const Field& list, Port::Role role, size_t limit) {
  for (const Field& field : list.items(limit)) {
    Port port = read_port(field, role);
    check_device(field, port, platform.hugepages);
    for (const Port& other : platform.ports) {
      if (other.name == port.name) field["name"].refuse("two ports are named {}", port.name);
      if (!port.interface.empty() && other.interface == port.interface)
        field.refuse("{} is already the interface of port {}", port.interface, other.name);
      if (are_one_device(port, other))
        field["device"].refuse("is already the device of port {}", other.name);
    }
    platform.ports.push_back(std::move(port));
  }
}

}  // namespace

Result<std::string> interface_name(std::string_view text) {
  if (!is_word(text, "-_.") || text.size() > 15 || text.front() == '.' || text.front() == '-')
    return error("'{}' is not an interface name; use up to 15 letters, digits, '-', '_' or '.'",
                 text);
  return std::string(text);
}

void Platform::tune(const Tuning& given) {
  if (given.workers || !given.cpus.empty()) {
    workers = given.workers.value_or(1);
    cpus = given.cpus;
  }
  flows = given.flows.value_or(flows);
  replies_per_second = given.replies_per_second.value_or(replies_per_second);
}

size_t Platform::host_port_count() const {
  return static_cast<size_t>(std::ranges::count(ports, Port::Role::host, &Port::role));
}

std::optional<PortId> Platform::host_port(std::string_view name) const {
  for (size_t i = 0; i < ports.size(); ++i)
    if (!ports[i].is_uplink() && ports[i].name == name) return static_cast<PortId>(i);
  return std::nullopt;
}

Platform read_platform(const Field& field) {
  field.allow_only({"uplinks", "hostPorts", "workers", "cpus", "hugepages", "ealArguments",
                    "repliesPerSecond", "controlSocket", "stateDirectory", "flows", "flowFile",
                    "metrics", "trafficKeySeconds", "keyPairSeconds", "bootSocket", "tuningFile",
                    "offload", "cryptoDevice", "speakerSocket"});
  Platform platform;
  platform.hugepages = field["hugepages"].value_or(false);
  add_ports(platform, field["uplinks"], Port::Role::uplink, limits::max_uplinks);
  add_ports(platform, field["hostPorts"], Port::Role::host, limits::max_host_ports);
  if (field["hostPorts"].items().empty()) field["hostPorts"].refuse("list at least one port");
  platform.tune(Tuning::read(field));
  platform.tuning_file = field["tuningFile"].text_or_empty();
  platform.boot_socket = field["bootSocket"].value_or<std::string>(boot::default_socket);
  platform.speaker_socket = field["speakerSocket"].value_or<std::string>(speaker::default_socket);
  platform.eal_arguments = field["ealArguments"].list<std::string>(256);
  platform.offload = field["offload"].value_or(platform.offload);
  platform.crypto_device = field["cryptoDevice"].text_or_empty();
  platform.control_socket = field["controlSocket"].value_or(platform.control_socket);
  platform.state_directory = field["stateDirectory"].text_or_empty();
  if (field["trafficKeySeconds"])
    platform.traffic_key_seconds = field["trafficKeySeconds"].in_range(1U, 86'400U);
  if (field["keyPairSeconds"])
    platform.key_pair_seconds = field["keyPairSeconds"].in_range(60U, 31'536'000U);
  platform.flow_file = field["flowFile"].text_or_empty();
  platform.metrics_address = field["metrics"].text_or_empty();
  if (field["metrics"] && platform.metrics_address != "off") field["metrics"].as<IpAndPort>();
  return platform;
}

}  // namespace nimbus::config
