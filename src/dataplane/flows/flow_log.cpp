#include "dataplane/flows/flow_log.h"

namespace nimbus::dataplane {
namespace {

// So that little is lost with the DPU's power, of who had a NAT port.
constexpr Seconds first_report_after = 5;
constexpr size_t records_that_wake = 8192;

FlowRecord record_of(const Flow& flow, uint64_t identity, Seconds now) {
  return {flow.key,
          identity,
          flow.packets,
          flow.bytes,
          now,
          now,
          flow.outer,
          flow.translation,
          flow.opened,
          flow.via_internet,
          FlowRecord::Event::goes_on,
          flow.log.rule(),
          flow.revision};
}

}  // namespace

FlowRecord FlowLog::unreported(const Flow& flow, uint32_t position, uint64_t identity,
                               Seconds now) const {
  FlowRecord record = record_of(flow, identity, now);
  if (flow.log.is_known()) record.start = std::min(flow.log.start(), now);
  if (flow.log.is_reported()) {
    record.packets -= std::min(reported_[position].packets, record.packets);
    record.bytes -= std::min(reported_[position].bytes, record.bytes);
  }
  return record;
}

// These can wait, so they leave room for the ends of flows, which cannot.
void FlowLog::add_if_due(Flow& flow, uint32_t position, uint64_t identity, Seconds interval,
                         Seconds now) {
  const Seconds wait = flow.log.is_reported() ? interval : first_report_after;
  if ((flow.log.is_known() && now < flow.log.start() + wait) || backlog() >= capacity / 2) return;
  const FlowRecord record = unreported(flow, position, identity, now);
  // An idle flow is still reported if it holds a public port.
  if (record.packets == 0 && flow.translation == Translation::none) return;
  add(record, true);
  reported_[position] = {flow.packets, flow.bytes};
  flow.log = LogMark(now, true, flow.log.rule());
}

void FlowLog::add_end(const Flow& flow, uint32_t position, uint64_t identity, Seconds now) {
  FlowRecord record = unreported(flow, position, identity, now);
  record.event = FlowRecord::Event::ended;
  add(record, backlog() < capacity);
}

// A flood of denied packets must not push out the records of what was allowed.
void FlowLog::add_denial(const Flow& flow, uint64_t identity, size_t bytes, Seconds now) {
  Denials& denials = denials_[index(flow.key.port)];
  if (denials.second != now) denials = {now};
  FlowRecord record = record_of(flow, identity, now);
  record.packets = 1;
  record.bytes = bytes;
  record.event = FlowRecord::Event::denied;
  add(record, ++denials.count <= denials_per_second && backlog() < capacity / 2);
}

void FlowLog::add(const FlowRecord& record, bool has_room) {
  if (!has_room) {
    ring_.lost.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  const uint64_t added = ring_.added.load(std::memory_order_relaxed);
  ring_.records[added % capacity] = record;
  ring_.added.store(added + 1, std::memory_order_release);
  __builtin_prefetch(&ring_.records[(added + 8) % capacity], 1);
  has_news_ |= added % records_that_wake == records_that_wake - 1;
}

std::span<const FlowRecord> FlowLog::oldest() const {
  const uint64_t taken = ring_.taken.load(std::memory_order_relaxed);
  const size_t first = taken % capacity;
  const size_t count = ring_.added.load(std::memory_order_acquire) - taken;
  return std::span(ring_.records).subspan(first, std::min(count, capacity - first));
}

}  // namespace nimbus::dataplane
