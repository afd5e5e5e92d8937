// `nimbus rotate-keys`.
#include "api/dpu.h"
#include "cli/commands.h"
#include "cli/connection.h"

namespace nimbus::cli {

void add_rotate_keys(CommandLine& root) {
  static std::vector<std::string> dpus;
  static std::string kubeconfig;
  CommandLine command =
      root.subcommand("rotate-keys", "Have DPUs make new key pairs and traffic keys, with no loss");
  command.option("DPU", dpus, "Their names").required();
  add_kubeconfig_option(command, kubeconfig);
  command.action([] {
    const kube::Client client = connect(kubeconfig);
    for (const std::string& dpu : dpus) {
      client.annotate(api::Dpu::kind, {.name = dpu}, api::Dpu::rotation_annotation,
                      micro_timestamp(WallClock::now()));
      fmt::print("{} has been asked to rotate its keys\n", dpu);
    }
    return 0;
  });
}

}  // namespace nimbus::cli
