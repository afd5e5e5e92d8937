// Sends packets into one port of a contender and counts what comes out of the other.
#pragma once

#include <string>

#include "base/time.h"
#include "net/bytes.h"

struct rte_mbuf;
struct rte_mempool;

namespace nimbus::bench {

// Frames side by side, so that reading them costs the generator little.
class Script {
 public:
  explicit Script(const std::vector<Bytes>& frames);

  // Each frame in turn, so that short floods still visit every flow.
  ByteView next() const {
    if (++turn_ == size()) turn_ = 0;
    return (*this)[turn_];
  }

  void prefetch(size_t nth) const {
    __builtin_prefetch(&sizes_[nth]);
    for (size_t line = 0; line < stride_; ++line) __builtin_prefetch(&lines_[nth * stride_ + line]);
  }
  void rewind() const { turn_ = size() - 1; }
  // For a frame that must differ each time that it is sent.
  std::span<uint8_t> edit(size_t nth) { return {lines_[nth * stride_].bytes.data(), sizes_[nth]}; }

  size_t size() const { return sizes_.size(); }
  ByteView operator[](size_t nth) const {
    return {lines_[nth * stride_].bytes.data(), sizes_[nth]};
  }

 private:
  struct alignas(64) Line {
    std::array<uint8_t, 64> bytes;
  };

  size_t stride_;
  std::vector<Line> lines_;
  std::vector<uint16_t> sizes_;
  mutable size_t turn_ = 0;
};

// Two of the generator's ports.
struct Way {
  uint16_t from = 0;
  uint16_t to = 0;
};

class Generator {
 public:
  Generator();

  // Plugs into a vhost-user socket, as a virtual machine would. Returns the port's number.
  uint16_t connect(const std::string& socket);

  struct Arrivals {
    double per_second = 0;
    std::vector<Bytes> sample;
    bool is_generator_bound = false;
  };

  // Sends the script over and over, as fast as the port takes it.
  Arrivals flood(Way way, const Script& script, Duration duration);

  // The same, with each frame sent once and none lost.
  Arrivals flood_once(Way way, const Script& script);

  // Sends each frame once, and returns what came out. Fails if any is lost.
  std::vector<Bytes> exchange(Way way, const Script& script);

  // Sends frames at even intervals; returns the microseconds that each took.
  // The last 16 bytes of each must be zeros in its payload.
  std::vector<double> time_frames(Way way, const Script& script, double per_second,
                                  Duration duration);

  // Plays both ends of Workload::connection()s, each frame once the one before it has arrived.
  // Counts those that were closed, and samples what reached the fabric.
  Arrivals converse(Way outbound, const Script& connections, Duration duration);

 private:
  class Queue;

  rte_mempool* pool_;
  int ports_ = 0;
};

}  // namespace nimbus::bench
