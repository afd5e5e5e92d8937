#include "base/signals.h"

#include <atomic>
#include <csignal>

namespace nimbus::signals {
namespace {

std::atomic<bool> stop;
std::atomic<bool> reload;

const Notifier& notifier() {
  static const Notifier only;
  return only;
}

void note(int signal) {
  const int saved_errno = errno;
  if (signal == SIGHUP) reload = true;
  if (signal == SIGINT || signal == SIGTERM) stop = true;
  notifier().notify();
  errno = saved_errno;
}

}  // namespace

const Notifier& catch_all() {
  const Notifier& made = notifier();  // A handler must not be the one to make it.
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) sigaction(signal, &action, nullptr);
  return made;
}

bool stop_requested() { return stop; }

bool take_reload_request() { return reload.exchange(false); }

}  // namespace nimbus::signals
