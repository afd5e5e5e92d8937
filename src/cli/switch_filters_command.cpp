// `nimbus switch-filters`.
#include "cli/commands.h"
#include "inspect/switch_filters.h"

namespace nimbus::cli {

void add_switch_filters(CommandLine& root) {
  static std::vector<std::string> cables;
  static std::string format = "frr";
  CommandLine command = add_cluster_command(
      root, "switch-filters", "Print the filters that keep each switch port to its own VTEP");
  command.option("CABLE", cables, "PORT=DPU for each port; for another router, PORT=VTEP")
      .required();
  command.choice("-o,--output", format, {"frr", "nftables"},
                 "Those of routes, or those of packets");
  command.action([] {
    const auto dpus = connect().list_all<api::Dpu>();
    std::vector<inspect::SwitchPort> ports;
    for (const std::string& cable : cables)
      ports.push_back(inspect::SwitchPort::parse(cable, dpus));
    fmt::print("{}", format == "frr" ? frr_filters(ports) : nftables_filters(ports));
  });
}

}  // namespace nimbus::cli
