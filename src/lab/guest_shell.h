// Runs a command in a VM, by systemd's debug shell on a serial port. The image then needs nothing
// of the lab's, only one more argument for its kernel.
#pragma once

#include "base/process.h"

namespace nimbus::lab {

// In the VM's box. The firmware and the console have the first two ports.
inline constexpr const char* guest_shell_socket = "/run/shell.sock";
inline constexpr int guest_shell_port = 2;

// Returns its exit status. It has no input, and its output comes once it has ended.
int run_in_guest(const Command& command);

}  // namespace nimbus::lab
