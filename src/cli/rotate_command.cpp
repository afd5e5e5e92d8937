// `nimbus rotate-keys`.
#include "api/dpu.h"
#include "cli/commands.h"

namespace nimbus::cli {

void add_rotate_keys(CommandLine& root) {
  static std::vector<std::string> dpus;
  CommandLine command = add_cluster_command(
      root, "rotate-keys", "Have DPUs make new key pairs and traffic keys, with no loss");
  command.option("DPU", dpus, "Their names").required();
  command.action([] {
    const kube::Client client = connect();
    for (const std::string& dpu : dpus) {
      client.annotate(api::Dpu::kind, {.name = dpu}, api::Dpu::rotation_annotation,
                      micro_timestamp(WallClock::now()));
      fmt::print("{} has been asked to rotate its keys\n", dpu);
    }
  });
}

}  // namespace nimbus::cli
