#include "evpn/session.h"

namespace nimbus::evpn {

Session::Session(uint32_t asn, Ip4 router_id, Rib& rib, Counters& counters, Instant now)
    : StateMachine({.asn = asn, .router_id = router_id}, now),
      asn_(asn),
      router_id_(router_id),
      rib_(rib),
      counters_(counters) {}

Parsed<void> Session::accept(const Open& open) {
  if (open.asn != asn_)
    return notify(Notification::open, 2,
                  fmt::format("the peer's AS is {}, not {}", open.asn, asn_));
  if (open.router_id == Ip4{} || open.router_id == router_id_)
    return notify(Notification::open, 3, "the peer's router id is zero or the same as ours");
  if (!open.speaks_evpn || !open.four_byte_asns)
    return notify(Notification::open, 7, "the peer lacks L2VPN EVPN or four-byte AS numbers");
  return {};
}

void Session::begin(Instant now) {
  rib_.session_up(now);
  send_all_routes();
  send(encode_end_of_rib());
}

Parsed<void> Session::take_update(ByteView body, Instant now) {
  const auto update = parse_update(body);
  if (!update) return tl::unexpected(update.error());
  ++counters_.updates;
  counters_.other_routes += update->other_routes;
  if (!update->parse_error.empty()) ++counters_.malformed_messages;
  rib_.apply(*update, now);
  return {};
}

void Session::announce(const std::vector<Route>& routes) {
  auto before = std::exchange(originated_, {});
  for (const Route& route : routes) {
    originated_[route.key] = route.path;
    const auto old = before.extract(route.key);
    if (established() && (!old || old.mapped() != route.path)) send(encode_announcement(route));
  }
  if (established())
    for (const auto& [key, path] : before) send(encode_withdrawal(key));
}

void Session::send_all_routes() {
  for (const auto& [key, path] : originated_) send(encode_announcement({key, path}));
}

void Session::note_end() {
  if (established()) ++counters_.sessions_lost;
  rib_.session_down();
}

}  // namespace nimbus::evpn
