// Each thread counts in its own copy, so counting needs no lock and shares no cache line.
#pragma once

#include <atomic>

#include "dataplane/drop.h"

namespace nimbus::dataplane {

// Written by one thread and read by any.
class Counter {
 public:
  void add(uint64_t amount = 1) { value_.store(value() + amount, std::memory_order_relaxed); }
  uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_;
};

struct alignas(64) PortCounters {
  Counter received;
  Counter sent;
  Counter received_bytes;  // Unlike its packets, a port's bytes leave out those of its VLANs.
  Counter sent_bytes;
  Counter to_gateway;
  Counter offloaded;  // Those of the received that no worker saw.
  std::array<Counter, drop_names.size()> drops;

  void count(Drop reason, uint64_t amount = 1) { drops[static_cast<size_t>(reason)].add(amount); }
};

struct PortTotals {
  uint64_t received = 0;
  uint64_t sent = 0;
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
  uint64_t to_gateway = 0;
  uint64_t offloaded = 0;
  std::array<uint64_t, drop_names.size()> drops{};

  void add(const PortCounters& counters) {
    received += counters.received.value();
    sent += counters.sent.value();
    received_bytes += counters.received_bytes.value();
    sent_bytes += counters.sent_bytes.value();
    to_gateway += counters.to_gateway.value();
    offloaded += counters.offloaded.value();
    for (size_t i = 0; i < drops.size(); ++i) drops[i] += counters.drops[i].value();
  }
};

}  // namespace nimbus::dataplane
