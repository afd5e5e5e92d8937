// One worker's flow log records, on their way to the control thread. In a file beside the flows,
// they outlive the process.
#pragma once

#include <atomic>

#include "dataplane/flows/flow.h"

namespace nimbus::dataplane {

struct FlowRecord {
  enum class Event : uint8_t { goes_on, ended, denied };

  FlowKey key;
  uint64_t identity;  // Of its attachment.
  uint64_t packets;   // Both ways, from `start` to `end`.
  uint64_t bytes;
  Seconds start;
  Seconds end;
  Endpoint outer;
  Translation translation;
  Direction opened;
  uint8_t via_internet;
  Event event;
  uint16_t rule;      // As in its LogMark.
  uint32_t revision;  // Of the firewall that has that rule.
};

class FlowLog {
 public:
  static constexpr size_t capacity = 1 << 16;
  static constexpr unsigned denials_per_second = 1000;  // For each port.

  static size_t size_for(size_t flows) {
    return sizeof(Ring) + (flows * sizeof(Reported) + 63) / 64 * 64;
  }
  // `memory` has that size, and is zeroed or from an earlier process.
  explicit FlowLog(std::span<char> memory)
      : ring_(*reinterpret_cast<Ring*>(memory.data())),
        reported_(reinterpret_cast<Reported*>(memory.data() + sizeof(Ring))) {}

  // For the worker. `position` is the flow's, in its table.
  void add_if_due(Flow& flow, uint32_t position, uint64_t identity, Seconds interval, Seconds now);
  void add_end(const Flow& flow, uint32_t position, uint64_t identity, Seconds now);
  void add_denial(const Flow& flow, uint64_t identity, size_t bytes, Seconds now);
  // Whether so many have come since the last call that the control thread should be woken.
  bool take_news() { return std::exchange(has_news_, false); }

  // For the control thread: the oldest records, which stay until they are released.
  std::span<const FlowRecord> oldest() const;
  void release(size_t count) { ring_.taken.fetch_add(count, std::memory_order_release); }
  uint64_t take_lost() { return ring_.lost.exchange(0, std::memory_order_relaxed); }

 private:
  struct Ring {
    alignas(64) std::atomic<uint64_t> added;
    std::atomic<uint64_t> lost;
    alignas(64) std::atomic<uint64_t> taken;
    alignas(64) std::array<FlowRecord, capacity> records;
  };

  struct Reported {
    uint64_t packets;
    uint64_t bytes;
  };

  struct Denials {
    Seconds second = 0;
    unsigned count = 0;
  };

  size_t backlog() const {
    return ring_.added.load(std::memory_order_relaxed) -
           ring_.taken.load(std::memory_order_acquire);
  }
  FlowRecord unreported(const Flow& flow, uint32_t position, uint64_t identity, Seconds now) const;
  void add(const FlowRecord& record, bool has_room);

  Ring& ring_;
  Reported* reported_;  // By position; read only for a flow whose mark says so.
  std::array<Denials, max_ports> denials_;
  bool has_news_ = false;
};

}  // namespace nimbus::dataplane
