// The data plane's end of a TUN device in the network namespace of the boot server or the BGP
// speaker. The server hands it over on a Unix socket, and either process may restart.
#pragma once

#include <functional>
#include <vector>

#include "base/stream.h"
#include "base/time.h"
#include "net/bytes.h"

namespace nimbus::dataplane {

class SandboxLink {
 public:
  // `what` names the server in a warning.
  SandboxLink(std::string socket_path, std::string what)
      : socket_path_(std::move(socket_path)), what_(std::move(what)) {}

  // Tries at most once a second. Returns whether there is a new connection.
  bool connect(Instant now);
  Stream& server() { return server_; }

  void add_to(std::vector<pollfd>& watched, bool device_too) const;
  // The caller reads from server() first, which is how its end is noticed.
  void receive(const std::function<void(ByteView)>& on_packet);
  // With no server, packets are lost, and their sender tries again.
  void send(const std::vector<Bytes>& packets);

 private:
  std::string socket_path_;
  std::string what_;
  Stream server_;
  Fd device_;
  Instant next_attempt_;
  bool has_warned_ = false;
};

}  // namespace nimbus::dataplane
