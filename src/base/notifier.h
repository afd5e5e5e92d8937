// Wakes a thread that sleeps in poll(). Many notifications before a wait count as one.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/time.h"

namespace nimbus {

class Notifier {
 public:
  Notifier() : fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")) {}

  int fd() const { return fd_.get(); }
  void notify() const { eventfd_write(fd(), 1); }

  auto as_callback() const {
    return [this] { notify(); };
  }

  // Whether it was notified since the last call.
  bool clear() const {
    eventfd_t count = 0;
    return eventfd_read(fd(), &count) == 0;
  }

  bool wait(Duration timeout) const {
    pollfd event{.fd = fd(), .events = POLLIN};
    poll(&event, 1, static_cast<int>(std::max(timeout, Duration{}) / 1ms));
    return clear();
  }

 private:
  Fd fd_;
};

}  // namespace nimbus
