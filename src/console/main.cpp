#include <csignal>

#include "base/command_line.h"
#include "console/server.h"

int main(int argc, char** argv) {
  using namespace nimbus;
  console::Settings settings{.directory = "/var/lib/nimbus-console"};
  std::string kubeconfig;
  std::string listen = "[::]:8445";
  std::signal(SIGPIPE, SIG_IGN);
  CommandLine command(
      "nimbus-console",
      "Records Machines' serial consoles, and serves them to those who may see them.");
  command.option("--kubeconfig", kubeconfig, "Credentials for the management cluster")
      .option("--listen", listen, "IP:PORT for callers; port 8445 of every address by default")
      .option("--advertise", settings.advertised, "The HOST:PORT at which they reach that")
      .required()
      .option("--directory", settings.directory, "Where the logs are kept")
      .choice("--cipher-suite", settings.cipher_suite, {"3", "17"},
              "IPMI's; the best that each BMC has by default")
      .action([&] {
        settings.listen = must(IpAndPort::parse(listen));
        console::serve(
            {kube::https_transport(kube::find_credentials(kubeconfig)), "nimbus-console"},
            settings);
      });
  return command.run(argc, argv);
}
