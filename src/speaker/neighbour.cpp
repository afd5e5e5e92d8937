#include "speaker/neighbour.h"

namespace nimbus::speaker {
namespace {

constexpr Duration usual_bfd_interval = 300ms;
constexpr Duration batch_interval = 250ms;

evpn::Notification cease(uint8_t subcode, std::string cause) {
  return {evpn::Notification::cease, subcode, std::move(cause)};
}

}  // namespace

bool Neighbour::follow(const config::speaker::Link& link) {
  config::speaker::Link changed = link_;
  changed.bgp.exports = link.bgp.exports;
  changed.is_usable = link.is_usable;
  changed.has_carrier = link.has_carrier;
  if (changed != link) return false;
  link_ = std::move(changed);
  if (!link_.has_carrier) {
    close_all("the link lost its carrier");
    stale_.clear();
  }
  for (const auto& [caller, session] : sessions_) session->follow_link();
  return true;
}

void Neighbour::close_all(const std::string& cause) {
  for (const auto& [caller, session] : sessions_) session->abort(cease(6, cause));
}

std::shared_ptr<UnicastSession> Neighbour::open(const Caller& caller, Instant now) {
  if (now < refuses_until_) return nullptr;
  std::shared_ptr<UnicastSession>& session = sessions_[caller];
  if (session) {
    session->end("the peer connected again");
    retire(caller, *session, now);
  }
  return session = std::make_shared<UnicastSession>(link_, now);
}

void Neighbour::receive_bfd(const Caller& caller, ByteView datagram, Instant now) {
  const Duration interval = link_.bgp.bfd_milliseconds == 0
                                ? usual_bfd_interval
                                : std::chrono::milliseconds(link_.bgp.bfd_milliseconds);
  bfd_.try_emplace(caller, caller.address().number(), interval)
      .first->second.receive(datagram, now);
}

void Neighbour::retire(const Caller& caller, const UnicastSession& session, Instant now) {
  report_.problem = session.cause_of_end();
  if (session.has_exceeded_limit()) refuses_until_ = now + hold_down;
  if (session.was_notified())
    stale_.erase(caller);
  else if (session.is_complete(now))
    stale_[caller] = {session.routes(), now + session.restart_time()};
}

std::vector<std::pair<Caller, BfdPacket>> Neighbour::advance(Instant now) {
  std::vector<std::pair<Caller, BfdPacket>> packets;
  report_.has_bfd = false;
  for (auto& [caller, bfd] : bfd_) {
    if (const auto packet = bfd.advance(now)) packets.emplace_back(caller, *packet);
    report_.has_bfd |= bfd.is_up();
    if (!bfd.take_failure()) continue;
    stale_.erase(caller);
    if (sessions_.contains(caller))
      sessions_[caller]->abort(cease(10, "BFD went down"));  // RFC 9384
  }

  std::set<Prefix> wanted;
  bool is_established = false;
  report_.complete.clear();
  report_.refused = 0;
  for (auto item = sessions_.begin(); item != sessions_.end();) {
    const auto& [caller, session] = *item;
    session->tick(now);
    if (session->ended()) {
      retire(caller, *session, now);
      item = sessions_.erase(item);
      continue;
    }
    if (session->is_complete(now)) {
      stale_.erase(caller);
      report_.complete.insert(session->families().begin(), session->families().end());
    }
    wanted.insert(session->routes().begin(), session->routes().end());
    is_established |= session->established();
    report_.refused += session->refused();
    ++item;
  }
  std::erase_if(stale_, [&](const auto& item) { return now >= item.second.until; });
  for (const auto& [caller, stale] : stale_)
    wanted.insert(stale.routes.begin(), stale.routes.end());

  pass_on(wanted, now);
  if (report_.routes != wanted) report_.complete.clear();
  report_.state = is_established ? "Established" : stale_.empty() ? "Idle" : "Restarting";
  return packets;
}

// A withdrawal is never held back. There can be no more of them than of new routes.
void Neighbour::pass_on(const std::set<Prefix>& wanted, Instant now) {
  std::set<Prefix>& routes = report_.routes;
  std::erase_if(routes, [&](const Prefix& route) { return !wanted.contains(route); });
  if (routes.size() == wanted.size() || now < next_batch_) return;
  next_batch_ = now + batch_interval;
  paid_until_ = std::max(paid_until_, now);
  const Instant credit = now + 2 * link_.bgp.max_routes * time_for_each_route;
  for (const Prefix& route : wanted)
    if (paid_until_ < credit && routes.size() < link_.bgp.max_routes && routes.insert(route).second)
      paid_until_ += time_for_each_route;
}

Instant Neighbour::next_due() const {
  Instant due = Instant::max();
  for (const auto& [caller, bfd] : bfd_) due = std::min(due, bfd.next_due());
  return due;
}

}  // namespace nimbus::speaker
