// One iBGP session, from a connected socket to its end (RFC 4271 §8). It does no I/O: bytes and
// the time go in, bytes come out.
#pragma once

#include "evpn/rib.h"

namespace nimbus::evpn {

struct Counters {
  uint64_t updates = 0;
  uint64_t malformed_messages = 0;
  uint64_t other_routes = 0;
  uint64_t sessions_lost = 0;
};

class Session {
 public:
  static constexpr uint16_t offered_hold_seconds = 30;

  Session(uint32_t asn, Ip4 router_id, Rib& rib, Counters& counters, Instant now);

  void receive(ByteView bytes, Instant now);
  void tick(Instant now);

  // Makes these the routes that we originate.
  void announce(const std::vector<Route>& routes);

  // For when the connection is lost or no longer wanted.
  void end(const std::string& cause);

  Bytes take_output() { return std::exchange(output_, {}).take(); }
  bool established() const { return state_ == State::established; }
  bool ended() const { return state_ == State::ended; }
  const std::string& cause_of_end() const { return cause_of_end_; }

 private:
  enum class State : uint8_t { open_sent, open_confirm, established, ended };

  Parsed<void> handle(const Message& message, Instant now);
  Parsed<void> handle_open(ByteView body, Instant now);
  Parsed<void> handle_update(ByteView body, Instant now);
  void send_all_routes();
  void abort(const Notification& notification);

  uint32_t asn_;
  Ip4 router_id_;
  Rib& rib_;
  Counters& counters_;

  State state_ = State::open_sent;
  Duration hold_time_ = std::chrono::seconds(offered_hold_seconds);  // Zero: no timers.
  Instant last_heard_;
  Instant last_keepalive_;
  Bytes input_;
  Writer output_;
  std::map<RouteKey, Path> originated_;
  std::string cause_of_end_;
};

}  // namespace nimbus::evpn
