#include "dataplane/control/boot_link.h"

#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/unix_socket.h"

namespace nimbus::dataplane {

void BootLink::add_to(std::vector<pollfd>& watched) const {
  for (const Fd* fd : {&server_, &device_})
    if (*fd) watched.push_back({.fd = fd->get(), .events = POLLIN});
}

void BootLink::receive(const std::function<void(ByteView)>& on_packet) {
  constexpr int max_at_once = 64;  // So that they fit in a worker's ring.
  if (!device_) return;
  std::array<uint8_t, 2048> packet{};
  if (recv(server_.get(), packet.data(), 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN) {
    server_.reset();
    device_.reset();
    return;
  }
  for (int taken = 0; taken < max_at_once; ++taken) {
    const ssize_t size = read(device_.get(), packet.data(), packet.size());
    if (size <= 0) return;
    on_packet({packet.data(), static_cast<size_t>(size)});
  }
}

void BootLink::send(const std::vector<Bytes>& packets, Instant now) {
  if (!packets.empty() && !device_ && now >= next_attempt_) {
    next_attempt_ = now + 1s;
    try {
      Fd server = connect_unix(socket_path_, 100ms);
      device_ = receive_descriptor(server);
      server_ = std::move(server);
    } catch (const Failure& problem) {
      log::warning("a host is booting, but there is no boot server: {}", problem.what());
    }
  }
  for (const Bytes& packet : packets)
    if (!device_ || write(device_.get(), packet.data(), packet.size()) < 0) return;
}

}  // namespace nimbus::dataplane
