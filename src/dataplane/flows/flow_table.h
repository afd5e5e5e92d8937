// One worker's flow records, with their index and each port's share of them.
//
// Half the table is divided evenly among the host ports, and the other half goes to whichever
// needs it first, less a small share for each VLAN. No flow ever makes way for another.
#pragma once

#include <vector>

#include "dataplane/flows/flow_preview.h"

namespace nimbus::dataplane {

class FlowTable {
 public:
  // Indexes the records that `shard` already holds, or takes the index of a `preview`.
  FlowTable(const FlowStore::Shard& shard, const config::Platform& platform,
            FlowPreview* preview = nullptr);

  uint64_t hash(const FlowKey& key) const { return shard_.secret.hash(key); }

  // A lookup misses the cache twice. These two let a whole burst do that at once.
  void prefetch_slot(uint64_t hash) const { index_.prefetch(hash); }
  void prefetch_record(uint64_t hash) const {
    if (const auto position = index_.find(hash, [](uint32_t) { return true; })) {
      __builtin_prefetch(&shard_.records[*position].key, 1);
      __builtin_prefetch(&shard_.records[*position].bytes, 1);
    }
  }

  Flow* find(const FlowKey& key, uint64_t hash) const {
    const auto position =
        index_.find(hash, [&](uint32_t at) { return shard_.records[at].key == key; });
    return position ? &shard_.records[*position] : nullptr;
  }

  bool has_room(PortId port) const {
    const bool has_free_record = !free_.empty() || shard_.header.used < capacity();
    return has_free_record && is_within_share(port);
  }
  void reserve_for_vlans(size_t count) { common_share_ = unowned_ - count * vlan_share_; }
  Flow& insert(const Flow& flow);
  void erase(Flow& flow);

  size_t count(PortId port) const { return counts_[index(port)]; }
  size_t capacity() const { return shard_.records.size(); }
  uint32_t position_of(const Flow& record) const {
    return static_cast<uint32_t>(&record - shard_.records.data());
  }
  bool is_empty() const { return free_.size() == shard_.header.used; }
  // Those that are not `live` are free.
  std::span<Flow> records() const { return shard_.records.first(shard_.header.used); }
  uint64_t& identity(PortId port) const { return shard_.header.identities[index(port)]; }
  const HashSecret& secret() const { return shard_.secret; }

 private:
  size_t share_of(PortId port) const { return index(port) < ports_ ? own_share_ : vlan_share_; }
  bool is_within_share(PortId port) const {
    return count(port) < share_of(port) || common_used_ < common_share_;
  }
  void read_records();
  void add_to_index(uint32_t position);
  void count_in(PortId port);
  void mark_changed(uint32_t position) const;

  FlowStore::Shard shard_;
  HashIndex index_;
  std::vector<uint32_t> free_;
  std::array<size_t, max_ports> counts_{};
  size_t ports_;
  size_t own_share_;
  size_t vlan_share_;
  size_t unowned_;
  size_t common_share_ = unowned_;
  size_t common_used_ = 0;
};

}  // namespace nimbus::dataplane
