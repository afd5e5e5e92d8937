#include "lab/relay.h"

#include <sys/socket.h>

#include <thread>

#include "base/unix_socket.h"

namespace nimbus::lab {
namespace {

void copy(const Fd& from, const Fd& to) {
  Bytes chunk(65536);
  for (ssize_t got = 0; (got = recv(from.get(), chunk.data(), chunk.size(), 0)) > 0;)
    if (send(to.get(), chunk.data(), static_cast<size_t>(got), MSG_NOSIGNAL) != got) break;
  shutdown(to.get(), SHUT_RDWR);
}

// Connects each caller to whatever `connect` returns for it.
[[noreturn]] void serve(const Fd& listener, const std::function<Fd(const Fd& caller)>& connect) {
  const auto serve_one = [&](const Fd& caller) {
    try {
      const Fd server = connect(caller);
      const std::jthread replies([&] { copy(server, caller); });
      copy(caller, server);
    } catch (const Failure&) {
      return;  // The caller sees that the server is down.
    }
  };
  while (true)
    if (Fd caller{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      std::thread(serve_one, std::move(caller)).detach();
}

}  // namespace

void relay(const Fd& listener, uint16_t port) {
  serve(listener, [&](const Fd&) { return connect_tcp({loopback, port}); });
}

void proxy(const Fd& listener, const Prefix& allowed) {
  serve(listener, [&](const Fd& caller) {
    const auto answer = [&](std::string_view status) {
      const std::string reply = fmt::format("HTTP/1.1 {}\r\n\r\n", status);
      send(caller.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    };
    const auto words = split(receive_until(caller, "\r\n\r\n", "a caller"), ' ');
    const auto target = IpAndPort::parse(words.size() > 1 && words[0] == "CONNECT" ? words[1] : "");
    if (!target || !allowed.contains(target->address)) {
      answer("403 Only hosted control planes can be reached");
      fail("refused");
    }
    Fd server = connect_tcp(*target);
    answer("200 OK");
    return server;
  });
}

}  // namespace nimbus::lab
