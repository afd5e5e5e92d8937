// Local stream sockets that carry one request and one reply, each ended by a newline.
#pragma once

#include <poll.h>

#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/time.h"

namespace nimbus {

// Reads and writes on the result give up after `timeout`.
Fd connect_unix(const std::string& path, Duration timeout);

// For this user alone. It does not block.
Fd listen_unix(const std::string& path);

std::pair<Fd, Fd> socket_pair();

void send_descriptor(const Fd& socket, const Fd& descriptor);
Fd receive_descriptor(const Fd& socket);

// Reads until what has come ends with `terminator`, which is left out of the result.
std::string receive_until(const Fd& socket, std::string_view terminator, std::string_view peer);

std::string call_unix(const std::string& path, const std::string& request, Duration timeout);

// Serves such calls to the socket's owner, from the caller's poll loop; it never blocks.
class LineServer {
 public:
  using Handler = std::function<std::string(std::string_view request)>;

  // `listener` is one that another process has made at `path`, if any has.
  explicit LineServer(std::string path, Fd listener = {});
  LineServer(LineServer&&) = delete;
  ~LineServer();

  int listener() const { return listener_.get(); }
  bool has_callers() const { return !callers_.empty(); }
  // While another process has the listener too, the path must outlive this object.
  void set_shared(bool is_shared) { is_shared_ = is_shared; }

  void add_to(std::vector<pollfd>& watched) const;
  void serve(const Handler& handler, Instant now);

 private:
  struct Caller {
    Fd socket;
    Instant deadline;
    std::string request;
    std::string unsent_reply;

    // Returns whether the call is over.
    bool advance(const Handler& handler);
  };

  std::string path_;
  Fd listener_;
  bool is_shared_;
  std::list<Caller> callers_;
};

}  // namespace nimbus
