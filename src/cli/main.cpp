#include "cli/commands.h"

int main(int argc, char** argv) {
  nimbus::CommandLine root("nimbus", "Looks into a Nimbus cloud, and runs the lab.");
  nimbus::cli::add_status(root);
  nimbus::cli::add_dashboard(root);
  nimbus::cli::add_tenant(root);
  nimbus::cli::add_cluster(root);
  nimbus::cli::add_kubeconfig(root);
  nimbus::cli::add_usage(root);
  nimbus::cli::add_power(root);
  nimbus::cli::add_console(root);
  nimbus::cli::add_machine(root);
  nimbus::cli::add_reboot(root);
  nimbus::cli::add_rollout(root);
  nimbus::cli::add_trace(root);
  nimbus::cli::add_flows(root);
  nimbus::cli::add_rules(root);
  nimbus::cli::add_rotate_keys(root);
  nimbus::cli::add_switch_filters(root);
  nimbus::cli::add_upgrade(root);
  nimbus::cli::add_dataplane(root);
  nimbus::cli::add_doctor(root);
  nimbus::cli::add_lab(root);
  return root.run(argc, argv);
}
