// The rules that one worker wants in the embedded switch. The worker adds and withdraws them, and
// the control thread carries that out and brings back their counts. Neither waits for the other.
#pragma once

#include <atomic>

#include "dataplane/flows/flows.h"
#include "dataplane/offload/rule.h"

struct rte_flow;
struct rte_flow_action_handle;

namespace nimbus::dataplane {

class RuleTable {
 public:
  // A shorter connection would end before its rules had repaid their cost.
  static constexpr uint64_t packets_before_offload = 16;

  enum class State : uint8_t {
    free,
    declined,  // Its packets stay in software. The entry only saves deciding that for each.
    wanted,
    withdrawn,  // It is kept until the control thread has released it.
  };

  struct alignas(64) Entry {
    Rule rule;  // Constant until the entry is free again.

    // The worker's.
    uint32_t flow_position = 0;
    uint32_t flow_hash = 0;
    Seconds last_used = 0;
    uint8_t relay_reason = 0;  // Of the packet that it was made for.
    State state{};

    // The control thread's. The worker takes the counts away.
    std::atomic<bool> is_installed;
    std::atomic<bool> is_released;
    uint32_t place = 0;  // Among the installed rules.
    std::atomic<uint32_t> packets;
    std::atomic<uint64_t> bytes;
    rte_flow* handle = nullptr;
    rte_flow_action_handle* counter = nullptr;
  };

  struct Request {
    Entry* entry;
    bool is_removal;
  };

  explicit RuleTable(const FlowTable& flows);

  // Whether `flow` lacks an entry for `match`, and may have one more.
  bool should_add(const Flow& flow, const Match& match) const;
  bool is_full() const { return free_.empty() && used_ == entries_.size(); }
  void add(const Flow& flow, const Match& match, uint8_t relay_reason,
           const std::optional<Actions>& actions, Seconds now);
  void withdraw_all(const Flow& flow);
  bool is_offloaded(const Flow& flow) const;

  // Adds the switch's counts to the flows, and withdraws idle rules. Each is due every second,
  // and a call takes a few.
  void sweep(Instant now);
  bool is_sweep_behind() const { return sweep_due_ > 0; }

  // With each new `serial` of the tables, every rule must be decided again. This takes a few at a
  // time, so that forwarding goes on, and withdraws those that `holds` refuses.
  template <class Holds>
  void review(uint64_t serial, Holds holds) {
    constexpr size_t at_once = 64;
    if (std::exchange(reviewed_serial_, serial) != serial) unreviewed_ = used_;
    for (size_t due = std::min(unreviewed_, at_once); due > 0; --due, --unreviewed_) {
      if (++review_position_ >= used_) review_position_ = 0;
      Entry& entry = entries_[review_position_];
      if (entry.state == State::declined || (entry.state == State::wanted && !holds(entry)))
        withdraw(entry);
    }
  }
  bool is_reviewing() const { return unreviewed_ > 0; }
  bool is_empty() const { return free_.size() == used_; }
  // Null if that flow has ended.
  Flow* flow_of(const Entry& entry) const;

  // The largest TCP segment that may travel in `direction`, by the SYN that went the other way.
  // Zero if this process has not seen that.
  uint16_t& segment_limit(const Flow& flow, Direction direction) const {
    return segment_limits_[size_t{flows_.position_of(flow)} * 2 + index(direction)];
  }

  // Whether there have been requests since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

  // For the control thread.
  size_t request_count() const { return pushed_.load(std::memory_order_acquire) - taken_; }
  Request take_request();

 private:
  template <class Visit>
  void for_each_of(const Flow& flow, Visit visit) const;
  uint32_t position_of(const Entry& entry) const {
    return static_cast<uint32_t>(&entry - entries_.data());
  }
  void request(const Entry& entry, bool is_removal);
  void withdraw(Entry& entry);
  void free(Entry& entry);
  void credit(Entry& entry, Seconds now);

  const FlowTable& flows_;
  Mapping memory_;
  std::span<Entry> entries_;
  std::span<uint32_t> requests_;  // A ring. An entry has at most two in it, so it cannot fill.
  std::span<uint16_t> segment_limits_;
  HashIndex index_;  // Entries that are declined or wanted, by their flows' hashes.
  std::vector<uint32_t> free_;
  size_t used_ = 0;
  size_t sweep_position_ = 0;
  size_t sweep_due_ = 0;
  Instant last_sweep_;
  uint64_t reviewed_serial_ = 0;
  size_t review_position_ = 0;
  size_t unreviewed_ = 0;
  bool has_news_ = false;
  std::atomic<size_t> pushed_;
  size_t taken_ = 0;
};

static_assert(sizeof(RuleTable::Entry) == 192);

}  // namespace nimbus::dataplane
