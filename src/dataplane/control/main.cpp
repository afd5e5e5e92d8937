#include <sysexits.h>

#include "base/command_line.h"
#include "base/files.h"
#include "base/json.h"
#include "base/signals.h"
#include "dataplane/control/dataplane.h"

namespace nimbus::dataplane {
namespace {

int serve(const std::string& path, const SignalPipe& signal_pipe, Predecessor* predecessor) {
  using Ending = Dataplane::Ending;
  const config::File file = config::parse_file(path, read_file(path));
  signals::catch_all();
  const Ending ending = Dataplane(path, file, signal_pipe, predecessor).run();
  if (ending == Ending::handed_over) return signal_pipe.retire();
  // DPDK cannot start twice in one process, so a restart is left to the service manager.
  return ending == Ending::to_restart ? EX_TEMPFAIL : 0;
}

int serve_as_successor(const std::string& path) {
  const HandoverChannel channel{Fd(inherited::channel)};
  try {
    Predecessor predecessor(channel);
    return serve(path, SignalPipe::inherit(), &predecessor);
  } catch (const Failure& problem) {
    channel.say({{"problem", problem.what()}});
    throw;
  }
}

}  // namespace
}  // namespace nimbus::dataplane

int main(int argc, char** argv) {
  using namespace nimbus;
  if (argc == 2 && std::string_view(argv[1]) == "--stand-in") return dataplane::stand_in();
  std::string path;
  bool check_only = false;
  bool takes_over = false;
  CommandLine command("nimbus-dataplane", "Forwards a host's packets within its VPCs, on DPDK.");
  command.option("-c,--config", path, "The config file, in YAML or JSON").required();
  command.flag("--take-over", takes_over, "Given by a running data plane, in an upgrade");
  command.flag("--check", check_only, "Check the file and exit, opening no port");
  command.action_with_status([&] {
    if (takes_over) return dataplane::serve_as_successor(path);
    if (!check_only)
      return dataplane::serve(path, dataplane::SignalPipe::of_first_process(), nullptr);
    config::parse_file(path, read_file(path));
    fmt::print("{} is valid\n", path);
    return 0;
  });
  return command.run(argc, argv);
}
