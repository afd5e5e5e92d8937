// The new data plane, as the old one sees it. It is killed with this object, unless it has taken
// over.
#pragma once

#include "base/process.h"
#include "dataplane/ports/engine.h"
#include "dataplane/upgrade/handover.h"

namespace nimbus::dataplane {

class Successor {
 public:
  Successor(const Command& command, const config::HandoverTerms& terms, int control_socket,
            int signal_pipe, const Engine& engine);
  Successor(Successor&&) = delete;
  ~Successor();

  int fd() const { return channel_.fd(); }

  // These fail with what is wrong with it.
  bool is_ready(Instant now);
  // Stops `engine`, and returns once the other has shown that it forwards.
  void replace(Engine& engine);

 private:
  Successor(const Command& command, std::pair<Fd, Fd> ends, int control_socket, int signal_pipe);
  std::optional<Field> hear(Duration timeout) const;

  HandoverChannel channel_;
  pid_t process_;
  Instant deadline_;
  uint64_t sent_before_ = 0;
  bool is_ready_ = false;
  bool is_in_charge_ = false;
};

}  // namespace nimbus::dataplane
