#include "dataplane/upgrade/handover.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/json.h"

namespace nimbus::dataplane {

void HandoverChannel::say(const Json& message) const {
  const std::string text = serialise(message);
  send(fd(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<Field> HandoverChannel::hear(Duration timeout) const {
  const Instant deadline = Clock::now() + timeout;
  pollfd waiting{.fd = fd(), .events = POLLIN};
  while (poll(&waiting, 1, static_cast<int>(std::max(deadline - Clock::now(), {}) / 1ms)) != 1)
    if (Clock::now() >= deadline) return std::nullopt;
  std::string text(65'536, '\0');
  const ssize_t size = recv(fd(), text.data(), text.size(), 0);
  if (size <= 0) fail("it has exited");
  text.resize(static_cast<size_t>(size));
  return Field::parse_json(text);
}

}  // namespace nimbus::dataplane
