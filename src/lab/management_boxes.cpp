// What is on the out-of-band network beside the DPUs: the clusters' control planes, and the BMCs.
#include <fmt/core.h>

#include "base/crypto.h"
#include "lab/blueprint.h"
#include "lab/node_image.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

void add_bmc(Box& box, int machine, const std::string& kind, const std::string& vendor) {
  const std::string name = fmt::format("{}-{}", kind, machine);
  const std::string address = bmc_address(kind, machine);
  box.ip_commands.push_back(fmt::format("address add {}/24 dev oob", address));
  box.processes.push_back(
      {name,
       {program("nimbus-emulator"), "bmc", "--kind=" + kind, fmt::format("--machine={}", machine),
        "--address=" + address, "--vendor=" + vendor}});
}

Process controller_process(const std::string& name, const ControlPlane& plane, int nth) {
  return {.name = name,
          .command = {program("nimbus-controller"), "--kubeconfig=/etc/nimbus/kubeconfig",
                      "--lease-seconds=5", "--cache-directory=/run/nimbus/cache-" + name,
                      fmt::format("--bundle-address={}:{}", plane.oob_address(), 8081 + nth),
                      fmt::format("--metrics=127.0.0.1:{}", 9463 + nth)},
          .starts_stopped = true};
}

}  // namespace

Supplies Supplies::make(const Size& size) {
  Supplies made{size};
  for (int number = 0; number < std::ssize(cluster_names); ++number)
    made.planes.push_back(ControlPlane::make(number));
  std::string names = "DNS:bmc";
  for (int n = 1; n <= size.machines; ++n) names += ",IP:" + bmc_address("host", n);
  made.host_bmc = Certificate::make("bmc", names);
  made.dpu_bmc = Certificate::make("bluefield", "DNS:bluefield");  // As from the factory.
  made.bmc_password = random_word(20);
  made.node_image = NodeImage::make(size.vms > 0);
  made.fabric_agent = Certificate::make("nimbus-fabric-agent", "IP:" + infiniband_address());
  made.fabric_token = random_word(40);
  made.issuer = Issuer::make();
  return made;
}

Box management_box(const Supplies& supplies) {
  const ControlPlane& plane = supplies.management();
  Box box{.name = "mgmt"};
  box.files = {{"/etc/nimbus/kubeconfig", plane.kubeconfig_in_lab("controller")},
               {"/etc/nimbus/console.kubeconfig", plane.kubeconfig_in_lab("console")},
               {"/run/files/system.tar", supplies.node_image.system}};
  for (const auto& [field, file] : supplies.node_image.files)
    box.setup.push_back({"ln", "--symbolic", file.path, "/run/files/" + field});
  box.ip_commands = {"link add oob up type bridge",
                     fmt::format("address add {}/24 dev oob", plane.oob_address())};
  for (const char* on_worker : {endpoint_pool, worker_pod_prefix})
    box.ip_commands.push_back(fmt::format("route add {} via {}", on_worker, worker_address()));
  supplies.issuer.install_in(box);
  plane.install_in(box);
  box.processes.push_back(controller_process("controller", plane, 0));
  box.processes.push_back(controller_process("standby", plane, 1));
  // With no cipher suite, ipmitool spends 10 s asking OpenIPMI's simulator for its list.
  box.processes.push_back(
      {.name = "console",
       .command = {"env", "PATH=" + tool("ipmi/usr/bin"), program("nimbus-console"),
                   "--kubeconfig=/etc/nimbus/console.kubeconfig", "--directory=/run/consoles",
                   "--cipher-suite=3", fmt::format("--listen=127.0.0.1:{}", console_port),
                   fmt::format("--advertise=127.0.0.1:{}", supplies.console_port)},
       .starts_stopped = true});
  box.processes.push_back(
      {"files", {program("nimbus-emulator"), "files", "--address=" + files_address()}});
  return box;
}

Box cluster_box(const ControlPlane& plane, bool is_bare) {
  Box box{.name = ControlPlane::box_of(plane.name)};
  box.sysctls = {{"ipv4/ip_forward", "0"}};
  box.ip_commands = {
      "link set oob up", fmt::format("address add {}/24 dev oob", plane.oob_address()),
      "link set eth0 up", fmt::format("address add {}/31 dev eth0", plane.overlay_address()),
      fmt::format("route add 203.0.113.0/24 via {}", plane.overlay_gateway())};
  finish_packets_in_software(box, "eth0");
  if (!is_bare) plane.install_in(box);
  return box;
}

Box bmc_box(const Supplies& supplies) {
  Box box{.name = "bmc"};
  box.files = {{"/etc/bmc/host.pem", supplies.host_bmc.certificate + supplies.host_bmc.key},
               {"/etc/bmc/dpu.pem", supplies.dpu_bmc.certificate + supplies.dpu_bmc.key},
               {"/etc/bmc/password", supplies.bmc_password}};
  box.ip_commands = {"link set oob up"};
  for (int n = 1; n <= supplies.size.machines; ++n)
    for (const char* kind : {"host", "dpu"}) add_bmc(box, n, kind, supplies.size.vendor);
  return box;
}

}  // namespace nimbus::lab
