#include "base/command_line.h"
#include "base/files.h"
#include "base/signals.h"
#include "http/server.h"
#include "lab/catalogue.h"
#include "lab/emulator/commands.h"
#include "lab/issuer.h"
#include "tunnel/tls_proxy.h"

namespace nimbus::lab {
namespace {

http::Reply serve_file(const http::Call& call) {
  const auto parts = split(call.path, '/');
  if (parts.size() == 4 && parts[1] == "firmware")
    return http::text_reply(200, firmware_image(parts[2], parts[3]));
  return http::file_reply("/run/files/" + parts.back());
}

void serve_issuer() {
  const Notifier& notifier = signals::catch_all();
  const std::string files = issuer_files;
  const http::Server server({.address = {loopback, 0}}, [&](const http::Call& call) {
    return http::file_reply(files + "/public/" + split(call.path, '/').back());
  });
  const tunnel::TlsProxy proxy(must(IpAndPort::parse(issuer_address)), {loopback, server.port()},
                               {read_file(files + "/tls.crt"), read_file(files + "/tls.key")});
  while (!signals::stop_requested()) notifier.wait(1h);
}

}  // namespace

void serve_files(const std::string& address) {
  const Notifier& notifier = signals::catch_all();
  const http::Server server({.address = must(IpAndPort::parse(address)), .threads = 4}, serve_file);
  while (!signals::stop_requested()) notifier.wait(1h);
}

}  // namespace nimbus::lab

int main(int argc, char** argv) {
  using namespace nimbus::lab;
  std::string kind;
  std::string vendor = "standard";
  std::string address;
  std::string kubeconfig;
  std::string keys;
  std::string topology;
  int machine = 0;
  nimbus::CommandLine root("nimbus-emulator",
                           "Stands in for hardware. The lab runs it in its boxes.");
  root.subcommand("bmc", "Be a host's BMC or a DPU's")
      .choice("--kind", kind, {"host", "dpu"}, "Whose")
      .required()
      .number("--machine", machine, 1, 99, "Of which Machine")
      .required()
      .option("--address", address, "Its IPv4 address")
      .required()
      .choice("--vendor", vendor, vendor_choices(), "Of a host's")
      .action([&] { serve_bmc(kind, vendor, machine, address); });
  root.subcommand("host", "Boot a host from its DPU")
      .number("--machine", machine, 1, 99, "Of which Machine")
      .required()
      .option("--keys", keys, "A directory of the certificates that secure boot trusts")
      .required()
      .action_with_status([&] { return boot_host(machine, keys); });
  root.subcommand("vm", "Be a host in QEMU")
      .number("--machine", machine, 1, 99, "Of which Machine")
      .required()
      .action_with_status([&] { return run_vm(machine); });
  root.subcommand("worker", "Boot the management cluster's Node").action_with_status(boot_worker);
  root.subcommand("volumes", "Give each claim in the management cluster a directory")
      .option("--kubeconfig", kubeconfig, "An admin's")
      .required()
      .action([&] { provide_volumes(kubeconfig); });
  root.subcommand("issuer", "Serve the keys of the lab's OIDC issuer").action(serve_issuer);
  root.subcommand("cloud-init", "Follow a host's cloud-init data").action(run_cloud_init);
  root.subcommand("problem-detector", "Report this host's faults as conditions of its Node")
      .option("--kubeconfig", kubeconfig, "Its kubelet's")
      .required()
      .action([&] { detect_problems(kubeconfig); });
  root.subcommand("infiniband", "Be an InfiniBand network, by ibsim")
      .option("--topology", topology, "A file in the format of ibnetdiscover")
      .required()
      .action([&] { run_ibsim(topology); });
  root.subcommand("files", "Serve images and firmware")
      .option("--address", address, "IP:PORT")
      .required()
      .action([&] { serve_files(address); });
  return root.run(argc, argv);
}
