// Keeps a BGP session with the local routing daemon going: the socket around evpn::Session.
#pragma once

#include <poll.h>

#include "base/fd.h"
#include "config/network.h"
#include "evpn/session.h"

namespace nimbus::dataplane {

class BgpConnection {
 public:
  explicit BgpConnection(evpn::Rib& rib) : rib_(rib) {}

  void configure(const std::optional<config::Evpn>& settings, std::vector<evpn::Route> own_routes);
  void add_to(std::vector<pollfd>& watched) const;
  void advance(Instant now);

  bool established() const { return session_ && session_->established(); }
  const std::string& last_error() const { return last_error_; }
  const evpn::Counters& counters() const { return counters_; }

 private:
  void connect(const config::Evpn& settings, Instant now);
  void exchange(evpn::Session& session, Instant now);

  evpn::Rib& rib_;
  evpn::Counters counters_;
  std::optional<config::Evpn> settings_;
  std::vector<evpn::Route> own_routes_;

  Fd socket_;
  std::optional<evpn::Session> session_;
  Bytes unsent_;
  Instant retry_at_;
  Backoff backoff_{100ms, 1s};
  std::string last_error_;
};

}  // namespace nimbus::dataplane
