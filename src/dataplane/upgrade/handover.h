// What the old data plane and the new one say to each other. Releases must agree on it.
//
//   old                                     new
//   terms ────────────────────────────────▶ reads state and flows, opens the ports and BGP
//   stops its workers ◀──────────── ready
//   go ───────────────────────────────────▶ opens any devices, starts its workers
//   judges ◀────────────────── forwarding   (again and again, with its counts)
//   commit, and exits ────────────────────▶ serves the control socket
#pragma once

#include "base/fd.h"
#include "base/time.h"
#include "config/upgrade.h"

namespace nimbus::dataplane {

// The descriptors that the new one starts with.
namespace inherited {
inline constexpr int channel = 3;
inline constexpr int control_socket = 4;
inline constexpr int signal_pipe = 5;
}  // namespace inherited

// JSON objects over a socket that keeps them apart.
class HandoverChannel {
 public:
  explicit HandoverChannel(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  // If the other has gone, the next hear() says so.
  void say(const Json& message) const;
  // Fails if the other has gone.
  std::optional<Field> hear(Duration timeout = {}) const;

 private:
  Fd socket_;
};

}  // namespace nimbus::dataplane
