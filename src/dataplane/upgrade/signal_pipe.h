// A service manager watches the process that it started. So when that one has handed over, it stays
// as a small stand-in: it passes signals down a pipe to whichever data plane is in charge, and ends
// as that one ends.
#pragma once

#include "base/fd.h"

namespace nimbus::dataplane {

class SignalPipe {
 public:
  static SignalPipe of_first_process();
  static SignalPipe inherit();

  // The end that data planes read.
  int fd() const { return read_end_.get(); }

  // Raises the signals that the stand-in has had. If it was killed, so is this process.
  void obey() const;

  // For a data plane that has handed over. Returns its exit status, unless it is the first.
  int retire() const;

 private:
  Fd read_end_;
  Fd write_end_;
};

// What the first process becomes. Returns the status to exit with.
int stand_in();

}  // namespace nimbus::dataplane
