// Runs other programs. Arguments are passed as they are; no shell sees them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nimbus {

using Command = std::vector<std::string>;

struct Finished {
  int status = 0;      // As a shell reports it: the exit code, or 128 plus the signal.
  std::string output;  // Standard output and error, interleaved.
};

Finished run(const Command& command, std::string_view input = {});

// Returns the output; fails with it unless the command succeeds.
std::string run_checked(const Command& command, std::string_view input = {});

// Returns its standard output. It has this process's input and errors, so it can talk to the user.
// `variables` are NAME=VALUE, and are added to its environment.
std::string run_interactive(const Command& command, const std::vector<std::string>& variables);

// Replaces this process. If that is not possible, exits as a shell would.
[[noreturn]] void become(const Command& command);

// For exec, which takes it for as long as `command` lasts.
std::vector<char*> argument_vector(const Command& command);

// As a shell reports it, from what waitpid gives.
int exit_status(int wait_status);
int wait_for_exit(pid_t child);

// Looks in PATH, then in the system's sbin directories.
std::optional<std::string> find_program(const std::string& name);

std::string own_executable();
std::optional<std::string> environment(const char* name);

// A program in the background that is killed with this object.
class Child {
 public:
  Child(const Command& command, const std::string& log_path);
  Child(Child&&) = delete;
  ~Child();

  pid_t id() const { return pid_; }
  void signal(int number) const;

 private:
  pid_t pid_;
};

}  // namespace nimbus
