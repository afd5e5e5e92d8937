#include "console/serial_over_lan.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace nimbus::console {
namespace {

// It begins ipmitool's own commands, so it is never passed on.
constexpr char escape = '\x1d';

}  // namespace

SerialOverLan::SerialOverLan(const BmcLogin& login, const char* verb)
    : errors_(checked(memfd_create("errors", MFD_CLOEXEC), "make a file in memory")) {
  const auto program = find_program("ipmitool");
  if (!program) fail("ipmitool is not installed");
  Command command{*program, "-I",           "lanplus", "-H", login.host,
                  "-U",     login.username, "-E",      "-e", {escape}};
  if (!login.cipher_suite.empty()) command.insert(command.end(), {"-C", login.cipher_suite});
  command.insert(command.end(), {"sol", verb});
  const Command variables{"IPMI_PASSWORD=" + login.password};

  auto [ours, theirs] = socket_pair();
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, theirs.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, errors_.get(), STDERR_FILENO);
  errno = posix_spawn(&pid_, program->c_str(), &streams, nullptr, argument_vector(command).data(),
                      argument_vector(variables).data());
  const bool has_started = errno == 0;
  posix_spawn_file_actions_destroy(&streams);
  checked(has_started ? 0 : -1, "start ipmitool");
  socket_ = std::move(ours);
}

SerialOverLan::~SerialOverLan() {
  kill(pid_, SIGKILL);
  wait_for_exit(pid_);
}

bool SerialOverLan::read(std::string& output) {
  std::array<char, 16384> buffer{};
  const ssize_t got = recv(socket_.get(), buffer.data(), buffer.size(), 0);
  std::string_view more(buffer.data(), size_t(std::max<ssize_t>(got, 0)));
  if (!std::exchange(is_past_banner_, true) && more.starts_with("[SOL Session"))
    more.remove_prefix(more.find('\n') + 1);
  output = more;
  return got > 0;
}

void SerialOverLan::write(std::string input) const {
  std::erase(input, escape);
  send(socket_.get(), input.data(), input.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::string SerialOverLan::last_error() const {
  lseek(errors_.get(), 0, SEEK_SET);
  return excerpt(split(trim(read_to_end(errors_.get(), "ipmitool's errors")), '\n').back(), 200);
}

}  // namespace nimbus::console
