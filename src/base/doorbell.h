// Wakes a thread that sleeps in poll(). Rings do not queue: many before a wait count as one.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/time.h"

namespace nimbus {

class Doorbell {
 public:
  Doorbell() : fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")) {}

  int fd() const { return fd_.get(); }
  void ring() const { eventfd_write(fd(), 1); }

  // Whether it rang since the last call.
  bool clear() const {
    eventfd_t rings = 0;
    return eventfd_read(fd(), &rings) == 0;
  }

  bool wait(Duration patience) const {
    pollfd bell{.fd = fd(), .events = POLLIN};
    poll(&bell, 1, static_cast<int>(std::max(patience, Duration{}) / 1ms));
    return clear();
  }

 private:
  Fd fd_;
};

}  // namespace nimbus
