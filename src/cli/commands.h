// The subcommands of `nimbus`.
#pragma once

#include "base/command_line.h"

namespace nimbus::cli {

void add_status(CommandLine& root);
void add_dashboard(CommandLine& root);
void add_machine(CommandLine& root);
void add_reboot(CommandLine& root);
void add_rollout(CommandLine& root);
void add_trace(CommandLine& root);
void add_rotate_keys(CommandLine& root);
void add_switch_filters(CommandLine& root);
void add_dataplane(CommandLine& root);
void add_capture(CommandLine& dataplane, std::string& socket);
void add_upgrade(CommandLine& root);
void add_local_upgrade(CommandLine& dataplane, std::string& socket);
void add_doctor(CommandLine& root);
void add_lab(CommandLine& root);

inline void add_output_option(CommandLine& command, std::string& output) {
  output = "table";
  command.choice("-o,--output", output, {"table", "json"}, "The form of the output");
}

}  // namespace nimbus::cli
