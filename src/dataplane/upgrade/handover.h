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
#include "base/field.h"
#include "base/time.h"
#include "net/address.h"

namespace nimbus::dataplane {

// The descriptors that the new one starts with.
namespace inherited {
inline constexpr int channel = 3;
inline constexpr int control_socket = 4;
inline constexpr int signal_pipe = 5;
}  // namespace inherited

struct Terms {
  // It covers these messages, the flow file and the state directory.
  static constexpr int format = 1;

  std::string id;
  std::string run;
  std::string version;        // Of the network that it must find.
  bool spare_source = false;  // Whether it is to peer from the address after `evpn.source`.
  bool awaits_bgp = false;
  uint32_t last_revision = 0;  // Of its firewalls, which the flow records bear.
  std::vector<Mac> macs;       // By port: it cannot ask a device until its turn.

  static Terms read(const Field& field);
  Json to_json() const;
};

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
