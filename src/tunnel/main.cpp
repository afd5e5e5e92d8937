#include <csignal>

#include "base/command_line.h"
#include "tunnel/tunnel.h"

int main(int argc, char** argv) {
  using namespace nimbus;
  const std::string pki = "/etc/kubernetes/pki/";
  const std::string of_kubelet = "/var/lib/kubelet/pki/kubelet-client-current.pem";
  tunnel::TlsFiles server{pki + "ca.crt", pki + "apiserver.crt", pki + "apiserver.key"};
  tunnel::TlsFiles agent{pki + "ca.crt", of_kubelet, of_kubelet};
  std::string address = "[::]:8132";
  std::string socket = "/run/nimbus-tunnel/socket";
  int servers = 1;
  const auto with_files = [](CommandLine command, tunnel::TlsFiles& files) {
    command.option("--authority", files.authority, "The cluster's authority; kubeadm's by default");
    command.option("--certificate", files.certificate, "Its certificate; kubeadm's by default");
    command.option("--key", files.key, "The key of that");
    return command;
  };

  std::signal(SIGPIPE, SIG_IGN);
  // The first process of a container ignores a signal that it has no handler for.
  std::signal(SIGTERM, [](int) { _exit(0); });
  CommandLine root("nimbus-tunnel", "Lets an API server call into its cluster's VPC.");
  with_files(root.subcommand("server", "Run beside an API server, with its certificate"), server)
      .option("--listen", address, "IP:PORT for agents; port 8132 of every address by default")
      .option("--socket", socket, "The Unix socket that the API server's egress config names")
      .number("--servers", servers, 1, tunnel::max_servers,
              "How many servers share the address that agents call")
      .action(
          [&] { tunnel::run_server(must(IpAndPort::parse(address)), socket, server, servers); });
  with_files(root.subcommand("agent", "Run on a Node, with its kubelet's certificate"), agent)
      .option("--server", address, "IP:PORT of the server")
      .required()
      .action([&] { tunnel::run_agent(must(IpAndPort::parse(address)), agent); });
  return root.run(argc, argv);
}
