// For commands that need root.
#pragma once

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace nimbus {

// Unless this is root already, runs the same command line again under sudo.
inline void become_root() {
  if (geteuid() == 0) return;
  if (!find_program("sudo")) fail("this needs root, and there is no sudo; run it as root");
  Command command{"sudo", "--", "env"};
  if (const auto lab = environment("NIMBUS_LAB_DIR")) command.push_back("NIMBUS_LAB_DIR=" + *lab);
  command.push_back(own_executable());
  const auto arguments = split(read_file("/proc/self/cmdline"), '\0');
  command.insert(command.end(), arguments.begin() + 1, arguments.end() - 1);
  become(command);
}

}  // namespace nimbus
