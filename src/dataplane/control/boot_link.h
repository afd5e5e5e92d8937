// The data plane's end of a TUN device in the boot server's network namespace. The server hands it
// over on a Unix socket, and either process may restart.
#pragma once

#include <poll.h>

#include <functional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/time.h"
#include "net/bytes.h"

namespace nimbus::dataplane {

class BootLink {
 public:
  explicit BootLink(std::string socket_path) : socket_path_(std::move(socket_path)) {}

  void add_to(std::vector<pollfd>& watched) const;
  void receive(const std::function<void(ByteView)>& on_packet);
  // With no server, packets are lost, and firmware tries again.
  void send(const std::vector<Bytes>& packets, Instant now);

 private:
  std::string socket_path_;
  Fd server_;  // Closed by the server as it ends.
  Fd device_;
  Instant next_attempt_;
};

}  // namespace nimbus::dataplane
