#include "lab/relay.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <thread>

#include "base/error.h"
#include "net/socket.h"

namespace nimbus::lab {
namespace {

void copy(const Fd& from, const Fd& to) {
  const int on = 1;
  setsockopt(to.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Bytes chunk(65536);
  for (ssize_t got = 0; (got = recv(from.get(), chunk.data(), chunk.size(), 0)) > 0;)
    if (send(to.get(), chunk.data(), static_cast<size_t>(got), MSG_NOSIGNAL) != got) break;
  shutdown(to.get(), SHUT_RDWR);
}

void serve(const Fd& caller, uint16_t port) {
  const Fd server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(server.get(), SocketAddress(loopback, port).get(), SocketAddress::size) != 0) return;
  const std::jthread replies([&] { copy(server, caller); });
  copy(caller, server);
}

}  // namespace

Listener listen_on_loopback() {
  Fd listening(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  checked(bind(listening.get(), SocketAddress(loopback, 0).get(), SocketAddress::size),
          "bind to the loopback address");
  checked(listen(listening.get(), SOMAXCONN), "listen on the loopback address");
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  getsockname(listening.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  return {std::move(listening), ntohs(bound.sin_port)};
}

void relay(const Listener& listener, uint16_t port) {
  while (true)
    if (Fd caller{accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      std::thread([caller = std::move(caller), port] { serve(caller, port); }).detach();
}

}  // namespace nimbus::lab
