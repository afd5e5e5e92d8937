#include <sysexits.h>

#include "base/command_line.h"
#include "base/files.h"
#include "base/signals.h"
#include "dataplane/control/dataplane.h"

int main(int argc, char** argv) {
  using namespace nimbus;
  std::string path;
  bool check_only = false;
  CommandLine command("nimbus-dataplane", "Forwards a host's packets within its VPCs, on DPDK.");
  command.option("-c,--config", path, "The config file, in YAML or JSON").required();
  command.flag("--check", check_only, "Check the file and exit, opening no port");
  command.action([&] {
    const config::File file = config::parse_file(path, read_file(path));
    if (check_only) {
      fmt::print("{} is valid\n", path);
      return 0;
    }
    signals::catch_all();
    // DPDK cannot start twice in one process, so a restart is left to the service manager.
    const bool restart = dataplane::Dataplane(path, file).run();
    return restart ? EX_TEMPFAIL : 0;
  });
  return command.run(argc, argv);
}
