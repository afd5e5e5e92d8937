#include "lab/relay.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <thread>

#include "base/error.h"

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
  try {
    splice(caller, connect_tcp(loopback, port));
  } catch (const Failure&) {
    return;  // The caller sees that the server is down.
  }
}

Fd tcp_socket() {
  return Fd(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

}  // namespace

IpAndPort own_end_of(const Fd& socket) {
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  return {std::bit_cast<Ip4>(bound.sin_addr), ntohs(bound.sin_port)};
}

Listener listen_on(Ip4 address, uint16_t port) {
  Fd listening = tcp_socket();
  const int on = 1;
  setsockopt(listening.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  checked(bind(listening.get(), SocketAddress(address, port).get(), SocketAddress::size),
          "bind to {}", address);
  checked(listen(listening.get(), SOMAXCONN), "listen on {}", address);
  const uint16_t chosen = own_end_of(listening).port;
  return {std::move(listening), chosen};
}

Fd connect_tcp(Ip4 address, uint16_t port) {
  Fd connection = tcp_socket();
  checked(connect(connection.get(), SocketAddress(address, port).get(), SocketAddress::size),
          "connect to {}:{}", address, port);
  return connection;
}

void splice(const Fd& one, const Fd& other) {
  const std::jthread replies([&] { copy(other, one); });
  copy(one, other);
}

void relay(const Listener& listener, uint16_t port) {
  while (true)
    if (Fd caller{accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      std::thread([caller = std::move(caller), port] { serve(caller, port); }).detach();
}

}  // namespace nimbus::lab
