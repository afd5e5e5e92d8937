#include "dataplane/ports/tap.h"

#include <rte_mbuf.h>

#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/ring.h"

namespace nimbus::dataplane {
namespace {

struct Copy {
  rte_mbuf* buffer = nullptr;
  WallTime time;
  PortId port{};
  CapturedFrame::Event event{};
  Drop reason{};
};

}  // namespace

Tap::Tap(rte_mempool* pool, const Notifier& notifier)
    : pool_(pool), ring_(ring::make<Copy>("tap", slots)), notifier_(notifier) {}

void Tap::copy(ByteView frame, PortId port, CapturedFrame::Event event, Drop reason) {
  const bool was_empty = rte_ring_empty(ring_) != 0;
  rte_mbuf* buffer = buffer_holding(pool_, frame);
  if (buffer != nullptr && ring::push(ring_, Copy{buffer, WallClock::now(), port, event, reason})) {
    if (was_empty) notifier_.notify();
    return;
  }
  rte_pktmbuf_free(buffer);
  missed_.fetch_add(1, std::memory_order_relaxed);
}

void Tap::set_filter(const Filter& filter) {
  traffic_of_ = filter.traffic_of;
  drops_on_ = filter.drops_on;
  reasons_ = filter.reasons;
}

std::optional<CapturedFrame> Tap::take() {
  const auto copy = ring::pop<Copy>(ring_);
  if (!copy) return std::nullopt;
  const ByteView frame = frame_in(copy->buffer);
  CapturedFrame taken{
      copy->event, copy->reason, copy->port, copy->time, {frame.begin(), frame.end()}};
  rte_pktmbuf_free(copy->buffer);
  return taken;
}

}  // namespace nimbus::dataplane
