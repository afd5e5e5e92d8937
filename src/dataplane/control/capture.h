// The control socket's `capture` call: one capture at a time, which its caller empties in turns.
#pragma once

#include "dataplane/ports/tap.h"

namespace nimbus::dataplane {

class Capture {
 public:
  Capture(Tap& tap, const PortIds& ports) : tap_(tap), ports_(ports) {}

  Json answer(const Field& request, Instant now);

  // Takes what the workers have copied, and ends a capture whose caller has gone.
  void advance(Instant now);

 private:
  struct Session {
    uint64_t id;
    Instant deadline;
    std::vector<CapturedFrame> frames;
    size_t bytes = 0;
    uint64_t missed = 0;
  };

  Tap::Filter read_filter(const Field& request) const;
  void stop();

  Tap& tap_;
  const PortIds& ports_;
  std::optional<Session> session_;
};

}  // namespace nimbus::dataplane
