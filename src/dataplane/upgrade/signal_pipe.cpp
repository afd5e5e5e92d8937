#include "dataplane/upgrade/signal_pipe.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/process.h"
#include "base/signals.h"
#include "dataplane/upgrade/handover.h"

namespace nimbus::dataplane {
namespace {

constexpr int has_handed_over = 76;

sigset_t signals_of_interest() {
  sigset_t all;
  sigemptyset(&all);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) sigaddset(&all, signal);
  return all;
}

}  // namespace

SignalPipe SignalPipe::of_first_process() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "make a pipe");
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Each successor outlives its parent.
  SignalPipe made;
  made.read_end_ = Fd(ends[0]);
  made.write_end_ = Fd(ends[1]);
  return made;
}

SignalPipe SignalPipe::inherit() {
  SignalPipe made;
  made.read_end_ = Fd(inherited::signal_pipe);
  return made;
}

void SignalPipe::obey() const {
  uint8_t signal = 0;
  const ssize_t got = read(fd(), &signal, 1);
  if (got >= 0) raise(got == 0 ? SIGKILL : signal);
}

int SignalPipe::retire() const {
  // They wait, blocked, through the exec that frees DPDK's memory.
  const sigset_t blocked = signals_of_interest();
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  const auto pass_on = [&](int signal) {
    return write_end_ ? raise(signal) : kill(getppid(), signal);
  };
  if (signals::stop_requested()) pass_on(SIGTERM);
  if (signals::take_reload_request()) pass_on(SIGHUP);
  if (!write_end_) return has_handed_over;
  dup2(write_end_.get(), STDIN_FILENO);
  closefrom(STDERR_FILENO + 1);
  execv("/proc/self/exe", argument_vector({"nimbus-dataplane", "--stand-in"}).data());
  return stand_in();
}

int stand_in() {
  const sigset_t awaited = signals_of_interest();
  prctl(PR_SET_NAME, "nimbus-stand-in");
  while (true) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended < 0) return EXIT_FAILURE;
    if (ended > 0 && exit_status(status) != has_handed_over) return exit_status(status);
    if (ended > 0) continue;
    const auto signal = static_cast<uint8_t>(std::max(sigwaitinfo(&awaited, nullptr), 0));
    if (signal != 0 && signal != SIGCHLD && write(STDIN_FILENO, &signal, 1) < 0)
      return EXIT_FAILURE;
  }
}

}  // namespace nimbus::dataplane
