#include "evpn/session.h"

namespace nimbus::evpn {

Session::Session(uint32_t asn, Ip4 router_id, Rib& rib, Counters& counters, Instant now)
    : asn_(asn), router_id_(router_id), rib_(rib), counters_(counters), last_heard_(now) {
  output_.bytes(
      encode(Open{.asn = asn, .hold_seconds = offered_hold_seconds, .router_id = router_id}));
}

void Session::receive(ByteView bytes, Instant now) {
  input_.insert(input_.end(), bytes.begin(), bytes.end());
  ByteView stream = input_;
  while (!ended()) {
    const auto taken = take_message(stream);
    const std::optional<Message> message = taken.value_or(std::nullopt);
    if (taken && !message) break;
    last_heard_ = now;
    const Parsed<void> handled = message ? handle(*message, now) : tl::unexpected(taken.error());
    if (!handled) {
      ++counters_.malformed_messages;
      abort(handled.error());
    }
  }
  input_.erase(input_.begin(), input_.end() - std::ssize(stream));
}

Parsed<void> Session::handle(const Message& message, Instant now) {
  const MessageType type = message.type;
  if (type == MessageType::notification) {
    end(fmt::format("the peer sent NOTIFICATION {}/{}", message.body[0], message.body[1]));
  } else if (state_ == State::open_sent && type == MessageType::open) {
    return handle_open(message.body, now);
  } else if (state_ == State::open_confirm && type == MessageType::keepalive) {
    state_ = State::established;
    rib_.session_up(now);
    send_all_routes();
    output_.bytes(encode_end_of_rib());
  } else if (!established() || type == MessageType::open) {
    return notify(Notification::state, 0, "a message came out of turn");
  } else if (type == MessageType::update) {
    return handle_update(message.body, now);
  } else if (type == MessageType::route_refresh) {
    send_all_routes();
  }
  return {};
}

Parsed<void> Session::handle_open(ByteView body, Instant now) {
  const auto open = parse_open(body);
  if (!open) return tl::unexpected(open.error());
  if (open->asn != asn_)
    return notify(Notification::open, 2,
                  fmt::format("the peer's AS is {}, not {}", open->asn, asn_));
  if (open->router_id == Ip4{} || open->router_id == router_id_)
    return notify(Notification::open, 3, "the peer's router id is zero or the same as ours");
  if (open->hold_seconds == 1 || open->hold_seconds == 2)
    return notify(Notification::open, 6, "the peer's hold time is under 3 s");
  if (!open->speaks_evpn || !open->four_byte_asns)
    return notify(Notification::open, 7, "the peer lacks L2VPN EVPN or four-byte AS numbers");
  hold_time_ = std::chrono::seconds(std::min(open->hold_seconds, offered_hold_seconds));
  state_ = State::open_confirm;
  output_.bytes(encode(MessageType::keepalive));
  last_keepalive_ = now;
  return {};
}

Parsed<void> Session::handle_update(ByteView body, Instant now) {
  const auto update = parse_update(body);
  if (!update) return tl::unexpected(update.error());
  ++counters_.updates;
  counters_.other_routes += update->other_routes;
  if (!update->parse_error.empty()) ++counters_.malformed_messages;
  rib_.apply(*update, now);
  return {};
}

void Session::tick(Instant now) {
  if (ended() || hold_time_ == Duration{}) return;
  if (now - last_heard_ >= hold_time_) {
    abort({.code = Notification::hold_timer, .cause = "the peer fell silent"});
  } else if (state_ != State::open_sent && now - last_keepalive_ >= hold_time_ / 3) {
    output_.bytes(encode(MessageType::keepalive));
    last_keepalive_ = now;
  }
}

void Session::announce(const std::vector<Route>& routes) {
  auto before = std::exchange(originated_, {});
  for (const Route& route : routes) {
    originated_[route.key] = route.path;
    const auto old = before.extract(route.key);
    if (established() && (!old || old.mapped() != route.path))
      output_.bytes(encode_announcement(route));
  }
  if (established())
    for (const auto& [key, path] : before) output_.bytes(encode_withdrawal(key));
}

void Session::send_all_routes() {
  for (const auto& [key, path] : originated_) output_.bytes(encode_announcement({key, path}));
}

void Session::abort(const Notification& notification) {
  output_.bytes(encode(notification));
  end(notification.cause);
}

void Session::end(const std::string& cause) {
  if (ended()) return;
  if (established()) ++counters_.sessions_lost;
  rib_.session_down();
  state_ = State::ended;
  cause_of_end_ = cause;
}

}  // namespace nimbus::evpn
