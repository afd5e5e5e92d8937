// Copies frames out of the workers, for a capture.
#pragma once

#include <atomic>

#include "base/notifier.h"
#include "dataplane/stages/packet.h"

struct rte_mempool;
struct rte_ring;

namespace nimbus::dataplane {

struct CapturedFrame {
  enum class Event : uint8_t { received, sent, dropped };

  Event event{};
  Drop reason{};
  PortId port{};
  WallTime time;
  Bytes bytes;
};

class Tap {
 public:
  static constexpr unsigned slots = 512;

  // A bit for each port, and for each drop reason.
  struct Filter {
    uint32_t traffic_of = 0;
    uint32_t drops_on = 0;
    uint64_t reasons = 0;
  };

  Tap(rte_mempool* pool, const Notifier& notifier);

  bool wants_traffic(PortId port) const { return has(traffic_of_, index(port)); }
  uint32_t ports_with_wanted_traffic() const { return static_cast<uint32_t>(traffic_of_.load()); }
  bool wants_drop(PortId port, Drop reason) const {
    return has(drops_on_, index(port)) && has(reasons_, static_cast<size_t>(reason));
  }
  void copy(ByteView frame, PortId port, CapturedFrame::Event event, Drop reason = {});

  // For the control thread.
  void set_filter(const Filter& filter);
  std::optional<CapturedFrame> take();
  uint64_t take_missed() { return missed_.exchange(0); }

 private:
  static bool has(const std::atomic<uint64_t>& bits, size_t bit) {
    return (bits.load(std::memory_order_relaxed) >> bit & 1) != 0;
  }

  rte_mempool* pool_;
  rte_ring* ring_;
  const Notifier& notifier_;
  std::atomic<uint64_t> traffic_of_;
  std::atomic<uint64_t> drops_on_;
  std::atomic<uint64_t> reasons_;
  std::atomic<uint64_t> missed_;
};

static_assert(drop_names.size() <= 64);

}  // namespace nimbus::dataplane
