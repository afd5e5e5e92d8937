#include "dataplane/offload/rule_table.h"

namespace nimbus::dataplane {
namespace {

constexpr size_t flows_for_each_rule = 4;
// For the values of ECN, a second uplink, and a change of path. A peer cannot take more.
constexpr int max_entries_in_a_direction = 4;
constexpr Seconds idle_rule_lifetime = 30;  // Less than that of any flow that has a rule.
constexpr size_t swept_at_once = 64;
constexpr Duration rule_sweep_step = 1ms;
constexpr Duration rule_sweep_period = 1s;

size_t capacity_for(const FlowTable& flows) {
  return std::max<size_t>(flows.capacity() / flows_for_each_rule, 1);
}

size_t size_of_rules(const FlowTable& flows) {
  return capacity_for(flows) * (sizeof(RuleTable::Entry) + 2 * sizeof(uint32_t));
}

}  // namespace

RuleTable::RuleTable(const FlowTable& flows)
    : flows_(flows),
      memory_(size_of_rules(flows) + flows.capacity() * 2 * sizeof(uint16_t)),
      entries_(memory_.view<Entry>(0, capacity_for(flows))),
      requests_(memory_.view<uint32_t>(entries_.size_bytes(), 2 * entries_.size())),
      segment_limits_(memory_.view<uint16_t>(size_of_rules(flows), 2 * flows.capacity())),
      index_(entries_.size()) {
  free_.reserve(entries_.size());
}

// It stops when `visit` returns true.
template <class Visit>
void RuleTable::for_each_of(const Flow& flow, Visit visit) const {
  index_.find(flows_.hash(flow.key), [&](uint32_t position) {
    return entries_[position].flow_position == flows_.position_of(flow) &&
           visit(entries_[position]);
  });
}

bool RuleTable::should_add(const Flow& flow, const Match& match) const {
  int room = max_entries_in_a_direction;
  for_each_of(flow, [&](const Entry& entry) {
    if (entry.rule.match.direction == match.direction) --room;
    if (entry.rule.match == match) room = 0;
    return room == 0;
  });
  return room > 0;
}

bool RuleTable::is_offloaded(const Flow& flow) const {
  bool is_found = false;
  if (!is_empty())
    for_each_of(flow, [&](const Entry& entry) { return is_found = entry.is_installed; });
  return is_found;
}

void RuleTable::add(const Flow& flow, const Match& match, uint8_t relay_reason,
                    const std::optional<Actions>& actions, Seconds now) {
  if (free_.empty()) {
    free_.push_back(static_cast<uint32_t>(used_++));
    if (is_reviewing()) ++unreviewed_;  // The review's way round has grown.
  }
  Entry& entry = entries_[free_.back()];
  free_.pop_back();
  entry.rule = {match, actions.value_or(Actions())};
  entry.flow_position = flows_.position_of(flow);
  entry.flow_hash = static_cast<uint32_t>(flows_.hash(flow.key));
  entry.last_used = now;
  entry.relay_reason = relay_reason;
  entry.state = actions ? State::wanted : State::declined;
  entry.is_released.store(false, std::memory_order_relaxed);
  index_.insert(entry.flow_hash, position_of(entry));
  if (actions) request(entry, false);
}

void RuleTable::withdraw_all(const Flow& flow) {
  for (Entry* found = nullptr;; withdraw(*std::exchange(found, nullptr))) {
    for_each_of(flow, [&](Entry& entry) { return (found = &entry) != nullptr; });
    if (found == nullptr) return;
  }
}

void RuleTable::withdraw(Entry& entry) {
  index_.erase(entry.flow_hash, position_of(entry));
  if (entry.state == State::declined) return free(entry);
  entry.state = State::withdrawn;
  request(entry, true);
}

void RuleTable::free(Entry& entry) {
  entry.state = State::free;
  free_.push_back(position_of(entry));
}

Flow* RuleTable::flow_of(const Entry& entry) const {
  Flow& flow = flows_.records()[entry.flow_position];
  return flow.live && static_cast<uint32_t>(flows_.hash(flow.key)) == entry.flow_hash ? &flow
                                                                                      : nullptr;
}

void RuleTable::credit(Entry& entry, Seconds now) {
  if (entry.packets.load(std::memory_order_acquire) == 0) return;
  const uint64_t packets = entry.packets.exchange(0);
  const uint64_t bytes = entry.bytes.exchange(0);
  Flow* flow = flow_of(entry);
  if (flow == nullptr) return;
  entry.last_used = now;
  flow->packets += packets;
  flow->bytes += bytes;
  if (!flow->cut) flow->expires = now + flow->lifetime();
}

void RuleTable::sweep(Instant now) {
  if (!is_empty() && now - last_sweep_ >= rule_sweep_step) {
    const Duration elapsed = std::min(now - std::exchange(last_sweep_, now), rule_sweep_period);
    const size_t share = used_ * static_cast<size_t>(elapsed / 1us) / (rule_sweep_period / 1us);
    sweep_due_ = std::min(sweep_due_ + share + 1, used_);
  }
  if (sweep_due_ == 0) return;
  const Seconds second = whole_seconds(now);
  for (const size_t end = sweep_due_ - std::min(sweep_due_, swept_at_once); sweep_due_ > end;
       --sweep_due_) {
    if (++sweep_position_ >= used_) sweep_position_ = 0;
    Entry& entry = entries_[sweep_position_];
    if (entry.state == State::free) continue;
    // Read before the counts, so that the last of them are not left behind.
    const bool is_released = entry.is_released.load(std::memory_order_acquire);
    credit(entry, second);
    if (is_released)
      free(entry);
    else if (entry.state != State::withdrawn && second > entry.last_used + idle_rule_lifetime)
      withdraw(entry);
  }
}

void RuleTable::request(const Entry& entry, bool is_removal) {
  const size_t pushed = pushed_.load(std::memory_order_relaxed);
  requests_[pushed % requests_.size()] = position_of(entry) << 1 | (is_removal ? 1 : 0);
  pushed_.store(pushed + 1, std::memory_order_release);
  has_news_ = true;
}

RuleTable::Request RuleTable::take_request() {
  const uint32_t request = requests_[taken_++ % requests_.size()];
  return {&entries_[request >> 1], (request & 1) != 0};
}

}  // namespace nimbus::dataplane
