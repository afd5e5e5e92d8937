#include "dataplane/control/bgp_connection.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/log.h"
#include "net/socket.h"

namespace nimbus::dataplane {
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

void BgpConnection::configure(const std::optional<config::Evpn>& settings,
                              std::vector<evpn::Route> own_routes) {
  own_routes_ = std::move(own_routes);
  if (session_ && settings != settings_) session_->end("its settings changed");
  if (session_) session_->announce(own_routes_);
  settings_ = settings;
}

void BgpConnection::add_to(std::vector<pollfd>& watched) const {
  const short awaited = unsent_.empty() ? POLLIN : POLLIN | POLLOUT;
  if (socket_) watched.push_back({.fd = socket_.get(), .events = awaited});
}

void BgpConnection::connect(const config::Evpn& settings, Instant now) {
  evpn::Session& session = session_.emplace(settings.asn, settings.source, rib_, counters_, now);
  session.announce(own_routes_);
  socket_ = Fd(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const SocketAddress source(settings.source, 0);
  const SocketAddress peer(settings.peer, settings.port);
  if (bind(socket_.get(), source.get(), SocketAddress::size) != 0 ||
      (::connect(socket_.get(), peer.get(), SocketAddress::size) != 0 && errno != EINPROGRESS))
    session.end(last_system_error());
}

void BgpConnection::exchange(evpn::Session& session, Instant now) {
  constexpr int max_reads = 16;  // A full table must not keep the gateway waiting.
  Bytes chunk(65536);
  for (int reads = 0; reads < max_reads && !session.ended(); ++reads) {
    const ssize_t got = recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (got < 0 && errno == EAGAIN) break;
    if (got > 0)
      session.receive({chunk.data(), static_cast<size_t>(got)}, now);
    else
      session.end(got == 0 ? "the peer closed the connection" : last_system_error());
  }
  session.tick(now);

  const Bytes more = session.take_output();
  unsent_.insert(unsent_.end(), more.begin(), more.end());
  if (unsent_.empty()) return;
  const ssize_t sent = send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent >= 0)
    unsent_.erase(unsent_.begin(), unsent_.begin() + sent);
  else if (errno != EAGAIN)
    session.end(last_system_error());
}

void BgpConnection::advance(Instant now) {
  if (!session_ && settings_ && now >= retry_at_) connect(*settings_, now);
  if (!session_) return;
  evpn::Session& session = *session_;
  const bool was_established = session.established();
  exchange(session, now);
  if (session.established() && !was_established) {
    log::info("the EVPN session is up");
    backoff_.reset();
    last_error_.clear();
  }
  if (!session.ended()) return;
  if (session.cause_of_end() != last_error_)
    log::warning("the EVPN session is down: {}", session.cause_of_end());
  last_error_ = session.cause_of_end();
  session_.reset();
  socket_.reset();
  unsent_.clear();
  retry_at_ = now + backoff_.next();
}

}  // namespace nimbus::dataplane
