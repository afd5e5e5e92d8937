#include "dataplane/offload/rule_installer.h"

namespace nimbus::dataplane {
namespace {

constexpr size_t requests_at_once = 1024;
// mlx5 fetches the card's counters once a second, so a rule's last packets show only after that.
constexpr Duration reading_period = 1s;
constexpr Duration counter_delay = 2s;
constexpr Duration reading_step = 100ms;

}  // namespace

RuleInstaller::RuleInstaller(const EmbeddedSwitch& embedded, const std::vector<RuleTable*>& tables,
                             std::span<PortCounters> counters)
    : switch_(embedded), tables_(tables), counters_(counters) {}

RuleInstaller::~RuleInstaller() {
  while (!installed_.empty()) remove(*installed_.back(), {});
  for (const Removed& one : removed_)
    switch_.remove_counter(one.entry->rule.match.in_port, one.entry->counter);
}

void RuleInstaller::advance(Instant now) {
  for (RuleTable* table : tables_) serve(*table, requests_at_once, now);
  read_counters(now);
}

void RuleInstaller::catch_up(Instant now) {
  for (RuleTable* table : tables_) serve(*table, table->request_count(), now);
}

bool RuleInstaller::has_backlog() const {
  return std::ranges::any_of(tables_,
                             [](const RuleTable* one) { return one->request_count() > 0; });
}

void RuleInstaller::serve(RuleTable& table, size_t at_most, Instant now) {
  for (size_t due = std::min(at_most, table.request_count()); due > 0; --due) {
    const auto [entry, is_removal] = table.take_request();
    if (!is_removal)
      install(*entry);
    else if (entry->is_installed)
      remove(*entry, now);
    else
      entry->is_released.store(true, std::memory_order_release);
  }
}

// The worker is not told of a refusal. The rule counts nothing, so it is withdrawn as idle, and
// its flow then asks again.
void RuleInstaller::install(Entry& entry) {
  const PortId port = entry.rule.match.in_port;
  const auto handle = switch_.make_counter(port).and_then([&](rte_flow_action_handle* counter) {
    entry.counter = counter;
    auto made = switch_.install(entry.rule, counter);
    if (!made) switch_.remove_counter(port, counter);
    return made;
  });
  if (!handle) {
    ++totals_.refused;
    totals_.last_refusal = handle.error().what();
    return;
  }
  entry.handle = *handle;
  entry.place = static_cast<uint32_t>(installed_.size());
  entry.is_installed.store(true, std::memory_order_relaxed);
  installed_.push_back(&entry);
  ++totals_.installed;
}

void RuleInstaller::remove(Entry& entry, Instant now) {
  switch_.remove(entry.rule.match.in_port, entry.handle);
  entry.is_installed.store(false, std::memory_order_relaxed);
  installed_[entry.place] = installed_.back();
  installed_.back()->place = entry.place;
  installed_.pop_back();
  removed_.push_back({&entry, now + counter_delay});
  ++totals_.removed;
}

void RuleInstaller::read_counter(Entry& entry) {
  const auto& [match, actions] = entry.rule;
  const auto [packets, bytes] = switch_.take_count(match.in_port, entry.counter);
  if (packets == 0) return;
  counters_[index(match.in_port)].received.add(packets);
  counters_[index(match.in_port)].offloaded.add(packets);
  counters_[index(actions.out_port)].sent.add(packets);
  // The switch counts frames as they arrive, and a flow counts its IP packets.
  const size_t framing =
      sizeof(EthernetHeader) + (match.direction == Direction::ingress ? sizeof(TunnelHeaders) : 0);
  const uint64_t ip_bytes = bytes - packets * framing;
  const size_t framing_out = 2 * sizeof(EthernetHeader) + sizeof(TunnelHeaders) - framing;
  counters_[index(match.in_port)].received_bytes.add(bytes);
  counters_[index(actions.out_port)].sent_bytes.add(ip_bytes + packets * framing_out);
  entry.bytes += ip_bytes;
  entry.packets += static_cast<uint32_t>(packets);
}

void RuleInstaller::read_counters(Instant now) {
  if (now - last_reading_ < reading_step) return;
  const Duration elapsed = std::min(now - std::exchange(last_reading_, now), reading_period);
  const size_t share =
      installed_.size() * static_cast<size_t>(elapsed / 1ms) / (reading_period / 1ms);
  for (size_t due = std::min(share + 64, installed_.size()); due > 0; --due) {
    if (++next_to_read_ >= installed_.size()) next_to_read_ = 0;
    read_counter(*installed_[next_to_read_]);
  }
  for (; !removed_.empty() && now >= removed_.front().last_count_due; removed_.pop_front()) {
    Entry& entry = *removed_.front().entry;
    read_counter(entry);
    switch_.remove_counter(entry.rule.match.in_port, entry.counter);
    entry.is_released.store(true, std::memory_order_release);
  }
}

}  // namespace nimbus::dataplane
