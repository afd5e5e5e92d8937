#include "dataplane/control/sandbox_link.h"

#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/unix_socket.h"

namespace nimbus::dataplane {

bool SandboxLink::connect(Instant now) {
  if (server_ || now < next_attempt_) return false;
  next_attempt_ = now + 1s;
  try {
    Fd server = connect_unix(socket_path_, 100ms);
    device_ = receive_descriptor(server);
    server_ = Stream(std::move(server));
    has_warned_ = false;
  } catch (const Failure& problem) {
    if (!std::exchange(has_warned_, true))
      log::warning("there is no {}: {}", what_, problem.what());
  }
  return static_cast<bool>(server_);
}

void SandboxLink::add_to(std::vector<pollfd>& watched, bool device_too) const {
  if (!server_) return;
  watched.push_back(server_.to_watch());
  if (device_too) watched.push_back({.fd = device_.get(), .events = POLLIN});
}

void SandboxLink::receive(const std::function<void(ByteView)>& on_packet) {
  constexpr int max_at_once = 64;  // So that they fit in a worker's ring.
  if (!server_) device_.reset();
  std::array<uint8_t, 2048> packet;
  for (int taken = 0; device_ && taken < max_at_once; ++taken) {
    const ssize_t size = read(device_.get(), packet.data(), packet.size());
    if (size <= 0) return;
    on_packet({packet.data(), static_cast<size_t>(size)});
  }
}

void SandboxLink::send(const std::vector<Bytes>& packets) {
  for (const Bytes& packet : packets)
    if (!device_ || write(device_.get(), packet.data(), packet.size()) < 0) return;
}

}  // namespace nimbus::dataplane
