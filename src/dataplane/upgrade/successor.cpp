#include "dataplane/upgrade/successor.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>

#include <csignal>

#include "base/json.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration longest_preparation = 60s;
constexpr Duration longest_silence = 2s;
constexpr Duration trial = 1500ms;
// Fewer may all be strays, which any data plane would drop.
constexpr uint64_t packets_to_judge_by = 16;

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

// `given` become its descriptors from 3 on. It gets no others: DPDK's would outlive an exec.
pid_t spawn(const Command& command, std::initializer_list<int> given) {
  constexpr int out_of_the_way = 16;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<Fd> copies;
  int next = inherited::channel;
  for (const int fd : given) {
    const Fd& copy = copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, out_of_the_way));
    posix_spawn_file_actions_adddup2(&actions, copy.get(), next++);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, next);
  pid_t child = 0;
  const int cause = posix_spawn(&child, command.front().c_str(), &actions, nullptr,
                                argument_vector(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (cause != 0)
    fail("cannot run {}: {}", command.front(), std::generic_category().message(cause));
  return child;
}

}  // namespace

Successor::Successor(const Command& command, std::pair<Fd, Fd> ends, int control_socket,
                     int signal_pipe)
    : channel_(std::move(ends.first)),
      process_(spawn(command, {ends.second.get(), control_socket, signal_pipe})),
      deadline_(Clock::now() + longest_preparation) {}

Successor::Successor(const Command& command, const config::HandoverTerms& terms, int control_socket,
                     int signal_pipe, const Engine& engine)
    : Successor(command, socket_pair(), control_socket, signal_pipe) {
  sent_before_ = engine.totals().sent;
  channel_.say(terms.to_json());
}

Successor::~Successor() {
  if (is_in_charge_) return;
  kill(process_, SIGKILL);
  wait_for_exit(process_);
}

std::optional<Field> Successor::hear(Duration timeout) const {
  std::optional<Field> message = channel_.hear(timeout);
  if (message && (*message)["problem"]) throw Failure((*message)["problem"].text());
  return message;
}

bool Successor::is_ready(Instant now) {
  if (const auto message = hear({})) is_ready_ = (*message)["step"].text() == "ready";
  if (!is_ready_ && now > deadline_) fail("it was not ready after {} s", longest_preparation / 1s);
  return is_ready_;
}

void Successor::replace(Engine& engine) {
  const bool had_traffic = engine.totals().sent > sent_before_;
  const Instant stopped = Clock::now();
  engine.stand_by();
  channel_.say({{"step", "go"}, {"stoppedAt", stopped.time_since_epoch() / 1ns}});
  for (bool is_over = false; !is_over;) {
    const auto report = hear(longest_silence);
    if (!report) fail("its workers have not run for {} s", longest_silence / 1s);
    const auto received = (*report)["received"].as<uint64_t>();
    if (had_traffic && received >= packets_to_judge_by && (*report)["sent"].as<uint64_t>() == 0)
      fail("it took {} packets and sent none", received);
    is_over = Clock::now() >= stopped + trial;
  }
  channel_.say({{"step", "commit"}});
  is_in_charge_ = true;
}

}  // namespace nimbus::dataplane
