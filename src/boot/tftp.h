// A read-only TFTP server (RFC 1350), with the options that firmware asks for (RFC 2347 to 2349).
// It answers from the port that was asked, so that the data plane need pass only that one.
#pragma once

#include <functional>
#include <map>

#include "base/time.h"
#include "net/socket.h"

namespace nimbus::boot {

class Tftp {
 public:
  struct File {
    size_t size = 0;
    std::function<Bytes(size_t offset, size_t count)> read;  // Less than `count` at its end.
  };
  using Files = std::function<std::optional<File>(const Ip& client, const std::string& name)>;

  explicit Tftp(Files files) : files_(std::move(files)) {}

  // Returns the reply, if one is due.
  Bytes answer(const IpAndPort& client, ByteView request, Instant now);

  // What has not been acknowledged in time, and is to be sent again.
  std::vector<std::pair<IpAndPort, Bytes>> overdue(Instant now);

 private:
  struct Transfer {
    uint16_t port = 0;
    File file;
    size_t block_size = 512;
    size_t block = 0;  // The last one sent; the options count as block 0.
    Bytes unacknowledged;
    Instant sent;
    int repeats = 0;
  };

  Bytes begin(const IpAndPort& client, ByteView request, Instant now);
  static Bytes next_block(Transfer& transfer, Instant now);

  Files files_;
  std::map<Ip, Transfer> transfers_;  // One at a time, which bounds what a host can cost.
};

}  // namespace nimbus::boot
