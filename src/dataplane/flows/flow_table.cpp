#include "dataplane/flows/flow_table.h"

#include <atomic>

namespace nimbus::dataplane {

FlowTable::FlowTable(const FlowStore::Shard& shard, const config::Platform& platform,
                     FlowPreview* preview)
    : shard_(shard),
      index_(preview != nullptr ? std::move(preview->index) : HashIndex(shard.records.size())),
      ports_(platform.ports.size()),
      own_share_(shard.records.size() / 2 / platform.host_port_count()),
      vlan_share_(shard.records.size() / 4 / max_ports),
      unowned_(shard.records.size() - own_share_ * platform.host_port_count()) {
  free_.reserve(shard.records.size());
  shard_.header.used = std::min(shard_.header.used, static_cast<uint32_t>(shard.records.size()));
  if (preview == nullptr) {
    shard_.map_ahead();
    read_records();
    return;
  }
  for (uint32_t position = 0; const FlowPreview::Note& note : preview->notes) {
    if (note.live)
      count_in(note.port);
    else
      free_.push_back(position);
    ++position;
  }
}

void FlowTable::read_records() {
  constexpr size_t lookahead = 16;  // Each record's slot in the index is a miss of the cache.
  const std::span<Flow> all = records();
  for (uint32_t position = 0; Flow& flow : all) {
    if (position + lookahead < all.size()) index_.prefetch(hash(all[position + lookahead].key));
    flow.revision = 0;  // Each process numbers its own.
    flow.live = flow.is_sound() && flow.live && is_within_share(flow.key.port);
    if (flow.live)
      add_to_index(position);
    else
      free_.push_back(position);
    ++position;
  }
}

void FlowTable::add_to_index(uint32_t position) {
  const FlowKey& key = shard_.records[position].key;
  index_.insert(hash(key), position);
  count_in(key.port);
}

void FlowTable::count_in(PortId port) {
  if (++counts_[index(port)] > share_of(port)) ++common_used_;
}

void FlowTable::mark_changed(uint32_t position) const {
  std::atomic_ref(shard_.changed[position]).store(1, std::memory_order_release);
}

Flow& FlowTable::insert(const Flow& flow) {
  if (free_.empty()) free_.push_back(shard_.header.used++);
  const uint32_t position = free_.back();
  free_.pop_back();
  Flow& record = shard_.records[position] = flow;
  std::atomic_ref(record.live).store(true, std::memory_order_release);
  mark_changed(position);
  add_to_index(position);
  return record;
}

void FlowTable::erase(Flow& flow) {
  const uint32_t position = position_of(flow);
  flow.live = false;
  mark_changed(position);
  index_.erase(hash(flow.key), position);
  free_.push_back(position);
  if (counts_[index(flow.key.port)]-- > share_of(flow.key.port)) --common_used_;
}

}  // namespace nimbus::dataplane
