#include "lab/relay.h"

#include <sys/socket.h>

#include <thread>

namespace nimbus::lab {
namespace {

void copy(const Fd& from, const Fd& to) {
  Bytes chunk(65536);
  for (ssize_t got = 0; (got = recv(from.get(), chunk.data(), chunk.size(), 0)) > 0;)
    if (send(to.get(), chunk.data(), static_cast<size_t>(got), MSG_NOSIGNAL) != got) break;
  shutdown(to.get(), SHUT_RDWR);
}

void serve(const Fd& caller, uint16_t port) {
  try {
    const Fd server = connect_tcp({loopback, port});
    const std::jthread replies([&] { copy(server, caller); });
    copy(caller, server);
  } catch (const Failure&) {
    return;  // The caller sees that the server is down.
  }
}

}  // namespace

void relay(const Fd& listener, uint16_t port) {
  while (true)
    if (Fd caller{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      std::thread([caller = std::move(caller), port] { serve(caller, port); }).detach();
}

}  // namespace nimbus::lab
