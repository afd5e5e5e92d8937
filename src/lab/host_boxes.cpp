// The servers: namespaces that run the lab's stand-in for a system, or QEMU.
#include "lab/blueprint.h"
#include "lab/catalogue.h"
#include "lab/place.h"

namespace nimbus::lab {

Box host_box(int number, const Supplies& supplies) {
  Box box{.name = fmt::format("host-{}", number), .kind = Box::Kind::host};
  box.files = {{stand_in_system, supplies.node_image.system}};
  box.sysctls = {{"ipv4/ip_forward", "0"}, {"ipv6/conf/default/accept_ra_rt_info_max_plen", "128"}};
  skip_duplicate_detection(box);
  for (int port = 0; port < ports_per_host; ++port) {
    const std::string interface = fmt::format("eth{}", port);
    box.ip_commands.push_back(fmt::format("link set {} up", interface));
    finish_packets_in_software(box, interface);
  }
  box.processes = {{"system",
                    {program("nimbus-emulator"), "host", fmt::format("--machine={}", number),
                     "--keys=" + tool("loaders/keys")}}};
  for (const std::string name :
       {"dhcpcd", "containerd", "kubelet", "kube-proxy", "tunnel", "agent", "problem-detector"})
    box.processes.push_back({name, {"/run/image/services/" + name}, "started/" + name});
  return box;
}

// The box only carries the cables, and says nothing on them itself.
Box vm_box(int number) {
  Box box{.name = fmt::format("host-{}", number), .kind = Box::Kind::host, .is_vm = true};
  box.sysctls = {{"ipv6/conf/all/disable_ipv6", "1"}, {"ipv6/conf/default/disable_ipv6", "1"}};
  for (int port = 0; port < ports_per_vm; ++port) {
    box.ip_commands.push_back(fmt::format(R"(tuntap add tap{0} mode tap
link add cable{0} up type bridge mcast_snooping 0
link set tap{0} mtu {1} master cable{0} up
link set eth{0} master cable{0} up)",
                                          port, host_mtu));
    finish_packets_in_software(box, fmt::format("eth{}", port));
  }
  box.processes = {
      {"system", {program("nimbus-emulator"), "vm", fmt::format("--machine={}", number)}}};
  return box;
}

}  // namespace nimbus::lab
