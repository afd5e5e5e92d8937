#include "base/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/files.h"

namespace nimbus {
namespace {

constexpr Duration longest_call = 30s;

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path)
    fail("the socket path {} is longer than {} bytes", path, sizeof address.sun_path - 1);
  path.copy(address.sun_path, path.size());
  return address;
}

Fd stream_socket(int flags) {
  return Fd(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "make a socket"));
}

int connect_to(const Fd& socket, const std::string& path) {
  const sockaddr_un address = address_of(path);
  return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

// One byte, and room for a descriptor beside it.
struct FdMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

}  // namespace

Fd connect_unix(const std::string& path, Duration timeout) {
  Fd socket = stream_socket(0);
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = timeout % 1s / 1us};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
  checked(connect_to(socket, path), "connect to {}", path);
  return socket;
}

Fd listen_unix(const std::string& path) {
  if (connect_to(stream_socket(SOCK_NONBLOCK), path) == 0)
    fail("another process is serving {}; stop it or choose another socket", path);
  struct stat found{};
  if (lstat(path.c_str(), &found) == 0 && S_ISSOCK(found.st_mode)) unlink(path.c_str());
  make_directories(directory_of(path));
  const sockaddr_un address = address_of(path);
  Fd listener = stream_socket(SOCK_NONBLOCK);
  fchmod(listener.get(), 0600);
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "listen on {}", path);
  checked(listen(listener.get(), SOMAXCONN), "listen on {}", path);
  return listener;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
          "make a pair of sockets");
  return {Fd(ends[0]), Fd(ends[1])};
}

void send_descriptor(const Fd& socket, const Fd& descriptor) {
  FdMessage fd_message;
  const int number = descriptor.get();
  cmsghdr* header = CMSG_FIRSTHDR(&fd_message.message);
  header->cmsg_len = CMSG_LEN(sizeof number);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  sendmsg(socket.get(), &fd_message.message, MSG_NOSIGNAL);  // A caller that has gone calls again.
}

Fd receive_descriptor(const Fd& socket) {
  FdMessage fd_message;
  checked(recvmsg(socket.get(), &fd_message.message, MSG_CMSG_CLOEXEC), "receive a descriptor");
  const cmsghdr* header = CMSG_FIRSTHDR(&fd_message.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) fail("no descriptor was sent");
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return Fd(number);
}

std::string receive_until(const Fd& socket, std::string_view terminator, std::string_view peer) {
  std::string reply;
  std::array<char, 65536> chunk{};
  while (!reply.ends_with(terminator)) {
    const ssize_t got = read(socket.get(), chunk.data(), chunk.size());
    if (got < 0 && errno == EINTR) continue;
    if (got < 0 && errno == EAGAIN) fail("{} did not answer in time", peer);
    if (checked(got, "read from {}", peer) == 0) fail("{} hung up without an answer", peer);
    reply.append(chunk.data(), static_cast<size_t>(got));
    if (reply.size() > largest_document + terminator.size())
      fail("the answer of {} is larger than the limit of {} MiB", peer, largest_document >> 20);
  }
  reply.resize(reply.size() - terminator.size());
  return reply;
}

std::string call_unix(const std::string& path, const std::string& request, Duration timeout) {
  const Fd socket = connect_unix(path, timeout);
  write_all(socket.get(), request + "\n", path);
  return receive_until(socket, "\n", path);
}

LineServer::LineServer(std::string path, Fd listener)
    : path_(std::move(path)), listener_(std::move(listener)), is_shared_(listener_) {
  if (!listener_) listener_ = listen_unix(path_);
}

LineServer::~LineServer() {
  if (!is_shared_) unlink(path_.c_str());
}

void LineServer::add_to(std::vector<pollfd>& watched) const {
  watched.push_back({.fd = listener_.get(), .events = POLLIN});
  for (const Caller& caller : callers_) {
    const short awaited = caller.unsent_reply.empty() ? POLLIN : POLLOUT;
    watched.push_back({.fd = caller.socket.get(), .events = awaited});
  }
}

void LineServer::serve(const Handler& handler, Instant now) {
  while (Fd socket{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)})
    callers_.push_back({.socket = std::move(socket), .deadline = now + longest_call});
  callers_.remove_if(
      [&](Caller& caller) { return caller.advance(handler) || now > caller.deadline; });
}

bool LineServer::Caller::advance(const Handler& handler) {
  std::array<char, 65536> chunk{};
  while (unsent_reply.empty()) {
    const ssize_t got = read(socket.get(), chunk.data(), chunk.size());
    if (got < 0) return errno != EAGAIN;
    if (got == 0 && request.empty()) return true;
    const std::string_view more(chunk.data(), static_cast<size_t>(got));
    const size_t end = more.find('\n');
    request += more.substr(0, end);
    // The handler refuses an oversized request by its size, so the rest need not be read.
    if (got == 0 || end != std::string_view::npos || request.size() > largest_document)
      unsent_reply = handler(request) + "\n";
  }
  const ssize_t sent = send(socket.get(), unsent_reply.data(), unsent_reply.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno != EAGAIN;
  unsent_reply.erase(0, static_cast<size_t>(sent));
  return unsent_reply.empty();
}

}  // namespace nimbus
