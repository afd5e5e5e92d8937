// A connected stream socket that never blocks, with what has yet to be sent on it.
#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "base/fd.h"

namespace nimbus {

class Stream {
 public:
  Stream() = default;
  explicit Stream(Fd socket) : socket_(std::move(socket)) {}

  // False once the other end has gone, or has left too much unread.
  explicit operator bool() const { return static_cast<bool>(socket_); }
  pollfd to_watch() const;

  void send(std::string_view bytes = {});
  // What has come, up to 64 KiB.
  std::string receive();
  // For a peer that sends its whole state in each line, so that only the newest matters.
  std::optional<std::string> receive_last_line();

 private:
  Fd socket_;
  std::string unsent_;
  std::string unread_;
};

}  // namespace nimbus
