// One BGP session, from a connected socket to its end (RFC 4271 §8), whatever routes it carries. It
// does no I/O: bytes and the time go in, bytes come out.
#pragma once

#include "base/time.h"
#include "evpn/message.h"

namespace nimbus::evpn {

class StateMachine {
 public:
  static constexpr uint16_t offered_hold_seconds = 30;

  StateMachine(StateMachine&&) = delete;
  virtual ~StateMachine() = default;

  void receive(ByteView bytes, Instant now);
  void tick(Instant now);

  // For when the connection is lost or no longer wanted.
  void end(const std::string& cause);
  void abort(const Notification& notification);

  Bytes take_output() { return std::exchange(output_, {}).take(); }
  bool established() const { return state_ == State::established; }
  bool ended() const { return state_ == State::ended; }
  // Whether a NOTIFICATION went either way, which rules out a graceful restart.
  bool was_notified() const { return was_notified_; }
  const std::string& cause_of_end() const { return cause_of_end_; }

 protected:
  // It sets the hold time in `own`.
  StateMachine(Open own, Instant now);

  void send(ByteView message) { output_.bytes(message); }

  virtual Parsed<void> accept(const Open& open) = 0;
  virtual void begin(Instant now) = 0;
  virtual Parsed<void> take_update(ByteView body, Instant now) = 0;
  virtual void send_all_routes() = 0;
  virtual void note_malformed_message() {}
  // While established() still says whether it was.
  virtual void note_end() {}

 private:
  enum class State : uint8_t { open_sent, open_confirm, established, ended };

  Parsed<void> handle(const Message& message, Instant now);
  Parsed<void> handle_open(ByteView body, Instant now);

  State state_ = State::open_sent;
  Duration hold_time_ = std::chrono::seconds(offered_hold_seconds);  // Zero: no timers.
  Instant last_heard_;
  Instant last_keepalive_;
  Bytes input_;
  Writer output_;
  bool was_notified_ = false;
  std::string cause_of_end_;
};

}  // namespace nimbus::evpn
