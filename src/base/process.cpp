#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

namespace nimbus {
namespace {

Fd file_in_memory(std::string_view content) {
  Fd file(checked(memfd_create("stream", MFD_CLOEXEC), "make a file in memory"));
  write_all(file.get(), content, "a command's input");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

// The child allocates nothing before exec, so this is safe in a threaded program.
pid_t start(const Command& command, int input, int output) {
  const auto program = find_program(command.at(0));
  if (!program) fail("cannot find the program '{}'; `make setup` installs it", command[0]);
  const auto arguments = argument_vector(command);
  const pid_t child = checked(fork(), "start {}", command[0]);
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  execv(program->c_str(), arguments.data());
  _exit(126);
}

}  // namespace

std::vector<char*> argument_vector(const Command& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  return arguments;
}

int exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int wait_for_exit(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return exit_status(status);
}

Finished run(const Command& command, std::string_view input) {
  const Fd output = file_in_memory({});
  const int status = wait_for_exit(start(command, file_in_memory(input).get(), output.get()));
  lseek(output.get(), 0, SEEK_SET);
  return {status, read_to_end(output.get(), "the output of " + command[0])};
}

std::string run_checked(const Command& command, std::string_view input) {
  Finished finished = run(command, input);
  if (finished.status != 0)
    fail("`{}` failed with status {}: {}", join(command, " "), finished.status,
         trim(finished.output));
  return std::move(finished.output);
}

std::string run_interactive(const Command& command, const std::vector<std::string>& variables) {
  const auto program = find_program(command.at(0));
  if (!program) fail("cannot find the program '{}'", command[0]);
  std::vector<std::string> all = variables;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string name = split(*inherited, '=').front() + "=";
    if (std::ranges::none_of(variables, [&](const auto& given) { return given.starts_with(name); }))
      all.emplace_back(*inherited);
  }
  const Fd output = file_in_memory({});
  posix_spawn_file_actions_t streams{};
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  errno = posix_spawn(&child, program->c_str(), &streams, nullptr, argument_vector(command).data(),
                      argument_vector(all).data());
  checked(-errno, "start {}", command[0]);
  posix_spawn_file_actions_destroy(&streams);
  if (const int status = wait_for_exit(child); status != 0)
    fail("{} failed with status {}", command[0], status);
  lseek(output.get(), 0, SEEK_SET);
  return read_to_end(output.get(), "the output of " + command[0]);
}

void become(const Command& command) {
  std::signal(SIGPIPE, SIG_DFL);
  execv(find_program(command.at(0)).value_or(command[0]).c_str(), argument_vector(command).data());
  const int cause = errno;
  fmt::print(stderr, "cannot run {}: {}\n", command[0], std::generic_category().message(cause));
  _exit(cause == ENOENT ? 127 : 126);
}

std::optional<std::string> find_program(const std::string& name) {
  const auto runnable = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path);
  };
  if (name.find('/') != std::string::npos)
    return runnable(name) ? std::optional(name) : std::nullopt;
  const std::string search_path = environment("PATH").value_or("/usr/bin") + ":/usr/sbin:/sbin";
  for (const std::string& directory : split(search_path, ':'))
    if (std::string path = resolve_path(directory, name); runnable(path)) return path;
  return std::nullopt;
}

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Child::Child(const Command& command, const std::string& log_path) {
  const Fd log(checked(open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644),
                       "write {}", log_path));
  pid_ = start(command, file_in_memory({}).get(), log.get());
}

Child::~Child() {
  signal(SIGKILL);
  wait_for_exit(pid_);
}

void Child::signal(int number) const { kill(pid_, number); }

}  // namespace nimbus
