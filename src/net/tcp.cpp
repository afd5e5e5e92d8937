#include "net/tcp.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/owned.h"

namespace nimbus {
namespace {

// One IPv6 socket serves both families, with IPv4 addresses mapped (RFC 4291 §2.5.5.2).
constexpr std::array<uint8_t, 12> mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

sockaddr_in6 dual_stack(const IpAndPort& address) {
  sockaddr_in6 made{.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
  std::ranges::copy(mapped_prefix, std::begin(made.sin6_addr.s6_addr));
  std::ranges::copy_backward(address.address.bytes(), std::end(made.sin6_addr.s6_addr));
  return made;
}

void set_option(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Fd tcp_socket() {
  Fd made(checked(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  return made;
}

IpAndPort from_dual_stack(const sockaddr_in6& given) {
  const Ip address = IN6_IS_ADDR_V4MAPPED(&given.sin6_addr)
                         ? Ip(std::bit_cast<std::array<Ip4, 4>>(given.sin6_addr).back())
                         : Ip(std::bit_cast<Ip6>(given.sin6_addr));
  return {address, ntohs(given.sin6_port)};
}

}  // namespace

Fd listen_tcp(const IpAndPort& address) {
  Fd listener = tcp_socket();
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  const sockaddr_in6 own = dual_stack(address);
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own), "listen on {}",
          address.text());
  checked(listen(listener.get(), SOMAXCONN), "listen on {}", address.text());
  return listener;
}

Fd connect_tcp(const IpAndPort& address, Duration timeout) {
  Fd connection = tcp_socket();
  const sockaddr_in6 peer = dual_stack(address);
  set_timeout(connection, timeout);
  const int result =
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer);
  if (result < 0 && errno == EINPROGRESS) errno = ETIMEDOUT;
  checked(result, "connect to {}", address.text());
  set_timeout(connection, {});
  return connection;
}

Fd connect_tcp_by_name(const std::string& target, Duration timeout) {
  if (const auto address = IpAndPort::parse(target)) return connect_tcp(*address, timeout);
  const size_t colon = target.rfind(':');
  const addrinfo hints{.ai_flags = AI_V4MAPPED | AI_ALL | AI_NUMERICSERV,
                       .ai_family = AF_INET6,
                       .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(target.substr(0, colon).c_str(),
                                     target.substr(colon + 1).c_str(), &hints, &found))
    fail("cannot look up {}: {}", one_line(target), gai_strerror(status));
  const Owned<addrinfo, freeaddrinfo> all(found);
  for (;; found = found->ai_next) {
    try {
      return connect_tcp(from_dual_stack(*reinterpret_cast<sockaddr_in6*>(found->ai_addr)),
                         timeout);
    } catch (const Failure&) {
      if (found->ai_next == nullptr) throw;
    }
  }
}

IpAndPort local_address(const Fd& socket) {
  sockaddr_in6 own{};
  socklen_t size = sizeof own;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&own), &size);
  return from_dual_stack(own);
}

void set_timeout(const Fd& socket, Duration timeout) {
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = timeout % 1s / 1us};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

}  // namespace nimbus
