#include "tunnel/tls_proxy.h"

#include <sys/socket.h>
#include <unistd.h>

#include <future>
#include <list>

#include "base/log.h"

namespace nimbus::tunnel {
namespace {

constexpr size_t max_connections = 256;

}  // namespace

TlsProxy::TlsProxy(const IpAndPort& address, const IpAndPort& server, KeyPair own)
    : TlsServer(address, std::move(own), [server](Stream& client) {
        Stream plain(connect_tcp(server));
        splice(client, plain);
      }) {}

TlsServer::TlsServer(const IpAndPort& address, KeyPair own, Handler handler)
    : listener_(listen_tcp(address)),
      own_(std::move(own)),
      handler_(std::move(handler)),
      thread_([this](const std::stop_token& stop) { accept_all(stop); }) {}

void TlsServer::accept_all(const std::stop_token& stop) const {
  const std::stop_callback wake(stop, [this] { shutdown(listener_.get(), SHUT_RDWR); });
  std::list<std::future<void>> connections;
  while (!stop.stop_requested()) {
    Fd socket{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    connections.remove_if(
        [](const auto& one) { return one.wait_for(0s) == std::future_status::ready; });
    if (socket && connections.size() < max_connections)
      connections.push_back(
          std::async(std::launch::async, &TlsServer::serve, this, std::move(socket), stop));
  }
}

void TlsServer::serve(Fd socket, const std::stop_token& stop) const try {
  // The stream closes its own descriptor, perhaps while this one is being shut down.
  const Fd same{dup(socket.get())};
  const std::stop_callback cut(stop, [&] { shutdown(same.get(), SHUT_RDWR); });
  Stream client = Stream::from_anyone(std::move(socket), own_);
  handler_(client);
} catch (const Failure& problem) {
  log::warning("cannot serve a client: {}", one_line(problem.what()));
}

}  // namespace nimbus::tunnel
