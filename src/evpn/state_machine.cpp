#include "evpn/state_machine.h"

namespace nimbus::evpn {

StateMachine::StateMachine(Open own, Instant now) : last_heard_(now) {
  own.hold_seconds = offered_hold_seconds;
  send(encode(own));
}

void StateMachine::receive(ByteView bytes, Instant now) {
  input_.insert(input_.end(), bytes.begin(), bytes.end());
  ByteView stream = input_;
  while (!ended()) {
    const auto taken = take_message(stream);
    const std::optional<Message> message = taken.value_or(std::nullopt);
    if (taken && !message) break;
    last_heard_ = now;
    const Parsed<void> handled = message ? handle(*message, now) : tl::unexpected(taken.error());
    if (!handled) {
      note_malformed_message();
      abort(handled.error());
    }
  }
  input_.erase(input_.begin(), input_.end() - std::ssize(stream));
}

Parsed<void> StateMachine::handle(const Message& message, Instant now) {
  const MessageType type = message.type;
  if (type == MessageType::notification) {
    was_notified_ = true;
    end(fmt::format("the peer sent NOTIFICATION {}/{}", message.body[0], message.body[1]));
  } else if (state_ == State::open_sent && type == MessageType::open) {
    return handle_open(message.body, now);
  } else if (state_ == State::open_confirm && type == MessageType::keepalive) {
    state_ = State::established;
    begin(now);
  } else if (!established() || type == MessageType::open) {
    return notify(Notification::state, 0, "a message came out of turn");
  } else if (type == MessageType::update) {
    return take_update(message.body, now);
  } else if (type == MessageType::route_refresh) {
    send_all_routes();
  }
  return {};
}

Parsed<void> StateMachine::handle_open(ByteView body, Instant now) {
  const auto open = parse_open(body);
  if (!open) return tl::unexpected(open.error());
  if (auto accepted = accept(*open); !accepted) return accepted;
  if (open->hold_seconds == 1 || open->hold_seconds == 2)
    return notify(Notification::open, 6, "the peer's hold time is under 3 s");
  hold_time_ = std::chrono::seconds(std::min(open->hold_seconds, offered_hold_seconds));
  state_ = State::open_confirm;
  output_.bytes(encode(MessageType::keepalive));
  last_keepalive_ = now;
  return {};
}

void StateMachine::tick(Instant now) {
  if (ended() || hold_time_ == Duration{}) return;
  if (now - last_heard_ >= hold_time_) {
    abort({.code = Notification::hold_timer, .cause = "the peer fell silent"});
  } else if (state_ != State::open_sent && now - last_keepalive_ >= hold_time_ / 3) {
    output_.bytes(encode(MessageType::keepalive));
    last_keepalive_ = now;
  }
}

void StateMachine::abort(const Notification& notification) {
  if (ended()) return;
  was_notified_ = true;
  output_.bytes(encode(notification));
  end(notification.cause);
}

void StateMachine::end(const std::string& cause) {
  if (ended()) return;
  note_end();
  state_ = State::ended;
  cause_of_end_ = cause;
}

}  // namespace nimbus::evpn
