// The subcommands of `nimbus`.
#pragma once

#include "base/command_line.h"
#include "kube/secret.h"

namespace nimbus::cli {

void add_status(CommandLine& root);
void add_dashboard(CommandLine& root);
void add_tenant(CommandLine& root);
void add_cluster(CommandLine& root);
void add_kubeconfig(CommandLine& root);
void add_usage(CommandLine& root);
void add_power(CommandLine& root);
void add_console(CommandLine& root);
void add_machine(CommandLine& root);
void add_discover(CommandLine& machine);
void add_reboot(CommandLine& root);
void add_rollout(CommandLine& root);
void add_trace(CommandLine& root);
void add_flows(CommandLine& root);
void add_rules(CommandLine& root);
void add_rotate_keys(CommandLine& root);
void add_switch_filters(CommandLine& root);
void add_dataplane(CommandLine& root);
void add_capture(CommandLine& dataplane, std::string& socket);
void add_upgrade(CommandLine& root);
void add_local_upgrade(CommandLine& dataplane, std::string& socket);
void add_doctor(CommandLine& root);
void add_lab(CommandLine& root);

// One that takes --kubeconfig, which the next two go by.
CommandLine add_cluster_command(CommandLine& parent, const std::string& name,
                                const std::string& help);
// A request for one of Nimbus's resources fails, saying so, if this is not the management cluster.
kube::Client connect();
kube::Credentials own_credentials();
std::string own_namespace();
// As the API server knows the caller.
std::string own_name(const kube::Client& client);
// For what the platform team does to any Machine, and a tenant to its own: `given` if there is one,
// nimbus-system if the caller may do that there, and otherwise the caller's own.
std::string namespace_for(const kube::Client& client, const std::string& given, const char* verb,
                          const kube::Kind& kind);
// The data of that Secret in nimbus-system.
std::map<std::string, std::string> bmc_secret(const kube::Client& client, const std::string& name);
// Those with the passwords that the controller has set. None, if the caller may not list them.
kube::Objects<kube::Secret> own_bmc_secrets(const kube::Client& client);

inline void add_output_option(CommandLine& command, std::string& output) {
  output = "table";
  command.choice("-o,--output", output, {"table", "json"}, "The form of the output");
}

}  // namespace nimbus::cli
