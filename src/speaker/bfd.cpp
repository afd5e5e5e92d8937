#include "speaker/bfd.h"

namespace nimbus::speaker {
namespace {

constexpr uint8_t detection_time_expired = 1;
constexpr uint8_t neighbour_signalled_down = 3;

Duration duration_of(Be32 microseconds) { return std::chrono::microseconds(microseconds.value()); }
Be32 microseconds_in(Duration duration) { return Be32(static_cast<uint32_t>(duration / 1us)); }

}  // namespace

// §6.8.3
Duration Bfd::own_send_interval() const {
  return is_up() ? interval_ : std::max<Duration>(interval_, 1s);
}

// Coming up shortens our interval, which the peer must confirm by a poll sequence.
void Bfd::change_to(State state, uint8_t diagnostic, Instant now) {
  state_ = state;
  diagnostic_ = diagnostic;
  is_polling_ = is_up();
  next_send_ = now;
}

// §6.8.6
void Bfd::receive(ByteView datagram, Instant now) {
  Reader in(datagram);
  const auto packet = in.read<BfdPacket>();
  const State theirs = packet.state();
  const bool names_us = packet.peer_discriminator == Be32()
                            ? theirs <= State::down
                            : packet.peer_discriminator.value() == discriminator_;
  if (!in.ok() || packet.version_and_diagnostic >> 5 != 1 || packet.length < sizeof packet ||
      packet.length > datagram.size() || packet.multiplier == 0 ||
      (packet.state_and_flags & (BfdPacket::authenticated | BfdPacket::multipoint)) != 0 ||
      packet.own_discriminator == Be32() || !names_us)
    return;

  peer_discriminator_ = packet.own_discriminator;
  const Duration wanted = duration_of(packet.receive_interval);
  if (std::exchange(peer_receive_interval_, wanted) != wanted) next_send_ = now;
  deadline_ = now + packet.multiplier * std::max(interval_, duration_of(packet.send_interval));
  if ((packet.state_and_flags & BfdPacket::final) != 0) is_polling_ = false;
  owes_final_ |= (packet.state_and_flags & BfdPacket::poll) != 0;
  if (owes_final_) next_send_ = now;

  if (theirs == State::admin_down) {
    if (state_ != State::down) change_to(State::down, neighbour_signalled_down, now);
  } else if (state_ == State::down) {
    if (theirs != State::up) change_to(theirs == State::down ? State::init : State::up, 0, now);
  } else if (state_ == State::init) {
    if (theirs != State::down) change_to(State::up, 0, now);
  } else if (theirs == State::down) {
    has_failed_ = true;
    change_to(State::down, neighbour_signalled_down, now);
  }
}

std::optional<BfdPacket> Bfd::advance(Instant now) {
  if (now >= deadline_) {
    has_failed_ |= is_up();
    change_to(State::down, detection_time_expired, now);
    peer_discriminator_ = {};
    deadline_ = Instant::max();
  }
  if (now < next_send_) return std::nullopt;
  // It is silent until it is spoken to, and towards a peer that wants no packets (§6.8.7).
  const bool is_periodic = peer_discriminator_ != Be32() && peer_receive_interval_ != Duration();
  const auto jitter = static_cast<int>(now.time_since_epoch() / 1us % 16);
  const Duration interval = std::max(own_send_interval(), peer_receive_interval_);
  next_send_ = is_periodic ? now + interval * (75 + jitter) / 100 : Instant::max();
  if (!is_periodic && !owes_final_) return std::nullopt;

  const uint8_t own_poll = is_polling_ ? BfdPacket::poll : 0;
  const uint8_t flag = std::exchange(owes_final_, false) ? BfdPacket::final : own_poll;
  return BfdPacket{.version_and_diagnostic = static_cast<uint8_t>(1 << 5 | diagnostic_),
                   .state_and_flags = static_cast<uint8_t>(static_cast<int>(state_) << 6 | flag),
                   .own_discriminator = Be32(discriminator_),
                   .peer_discriminator = peer_discriminator_,
                   .send_interval = microseconds_in(own_send_interval()),
                   .receive_interval = microseconds_in(interval_)};
}

}  // namespace nimbus::speaker
