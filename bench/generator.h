// Sends packets into one port of a contender and counts what comes out of the other.
#pragma once

#include <string>

#include "base/time.h"
#include "net/bytes.h"

struct rte_mempool;

namespace nimbus::bench {

class Generator {
 public:
  Generator();

  // Plugs into a vhost-user socket, as a virtual machine would. Returns the port's number.
  uint16_t connect(const std::string& socket);

  struct Arrivals {
    double per_second = 0;
    std::vector<Bytes> sample;
  };

  // Sends `frames` over and over, as fast as the port takes them.
  Arrivals run(uint16_t from, uint16_t to, const std::vector<Bytes>& frames, Duration duration);

 private:
  rte_mempool* pool_;
  int ports_ = 0;
};

}  // namespace nimbus::bench
