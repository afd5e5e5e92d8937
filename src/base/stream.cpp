#include "base/stream.h"

#include <sys/socket.h>

#include <array>

namespace nimbus {
namespace {

constexpr size_t max_backlog = 16 << 20;

}  // namespace

pollfd Stream::to_watch() const {
  return {.fd = socket_.get(), .events = short(unsent_.empty() ? POLLIN : POLLIN | POLLOUT)};
}

void Stream::send(std::string_view bytes) {
  unsent_ += bytes;
  if (!socket_ || unsent_.empty()) return;
  const ssize_t sent =
      ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, static_cast<size_t>(sent));
  if ((sent < 0 && errno != EAGAIN) || unsent_.size() > max_backlog) *this = {};
}

std::string Stream::receive() {
  if (!socket_) return {};
  std::array<char, 65536> chunk;
  const ssize_t got = recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
  if (got > 0) return {chunk.data(), static_cast<size_t>(got)};
  if (got == 0 || errno != EAGAIN) *this = {};
  return {};
}

std::optional<std::string> Stream::receive_last_line() {
  for (std::string more; unread_.size() <= max_backlog && !(more = receive()).empty();)
    unread_ += more;
  const size_t end = unread_.rfind('\n');
  if (end == std::string::npos) {
    if (unread_.size() > max_backlog) *this = {};
    return std::nullopt;
  }
  std::string lines = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return lines.erase(0, lines.rfind('\n') + 1);
}

}  // namespace nimbus
