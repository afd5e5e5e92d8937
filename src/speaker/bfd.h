// One BFD session in asynchronous mode, in the passive role (RFC 5880). It does no I/O.
#pragma once

#include <optional>
#include <utility>

#include "base/time.h"
#include "net/bytes.h"

namespace nimbus::speaker {

// RFC 5880 §4.1. Its times are in microseconds.
struct BfdPacket {
  enum class State : uint8_t { admin_down, down, init, up };
  static constexpr uint8_t poll = 0x20;
  static constexpr uint8_t final = 0x10;
  static constexpr uint8_t authenticated = 0x04;
  static constexpr uint8_t multipoint = 0x01;

  uint8_t version_and_diagnostic = 1 << 5;
  uint8_t state_and_flags = 0;
  uint8_t multiplier = 3;
  uint8_t length = 24;
  Be32 own_discriminator;
  Be32 peer_discriminator;
  Be32 send_interval;
  Be32 receive_interval;
  Be32 echo_interval;

  State state() const { return static_cast<State>(state_and_flags >> 6); }
};
static_assert(sizeof(BfdPacket) == 24);

class Bfd {
 public:
  Bfd(uint32_t discriminator, Duration interval)
      : discriminator_(discriminator), interval_(interval) {}

  void receive(ByteView datagram, Instant now);
  // Follows the timers, and returns any packet that is due.
  std::optional<BfdPacket> advance(Instant now);
  Instant next_due() const { return std::min(next_send_, deadline_); }

  bool is_up() const { return state_ == State::up; }
  // Whether the path has failed since the last call. A peer that turns BFD off has not.
  bool take_failure() { return std::exchange(has_failed_, false); }

 private:
  using State = BfdPacket::State;

  void change_to(State state, uint8_t diagnostic, Instant now);
  Duration own_send_interval() const;

  uint32_t discriminator_;
  Duration interval_;
  State state_ = State::down;
  uint8_t diagnostic_ = 0;
  Be32 peer_discriminator_;
  Duration peer_receive_interval_{};
  bool is_polling_ = false;
  bool owes_final_ = false;
  bool has_failed_ = false;
  Instant next_send_ = Instant::max();
  Instant deadline_ = Instant::max();
};

}  // namespace nimbus::speaker
