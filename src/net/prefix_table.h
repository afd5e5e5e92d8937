// Longest-prefix match for both families: a trie that takes one byte of the address per step.
//
// A node costs 1 KiB, so a small VPC's table is a few KiB, where DPDK's rte_fib takes 32 MiB or
// more. Equal values are stored once, so the next hops of many routes stay in the cache.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "net/address.h"

namespace nimbus {

template <class Value>
class PrefixTable {
 public:
  class Editor;

  PrefixTable() = default;
  explicit PrefixTable(std::map<Prefix, Value> entries)
      : PrefixTable(Editor(std::move(entries)).table()) {}

  const Value* find(Ip4 address) const { return walk(root(Family::v4), address.bytes.data()); }
  const Value* find(const Ip6& address) const {
    return walk(root(Family::v6), address.bytes.data());
  }
  const Value* find(const Ip& address) const {
    return address.is_v4() ? find(address.v4()) : find(address.v6());
  }

 private:
  // Zero for no match, a value's position plus one, or `child` and a node's position.
  using Slot = uint32_t;
  using Node = std::array<Slot, 256>;
  static constexpr Slot child = 1U << 31;

  static Slot root(Family family) { return static_cast<Slot>(family); }

  const Value* walk(Slot node, const uint8_t* address) const {
    Slot slot = nodes_[node][*address];
    while ((slot & child) != 0) slot = nodes_[slot & ~child][*++address];
    return slot == 0 ? nullptr : &values_[slot - 1];
  }

  void paint(const Prefix& prefix, Slot value) {
    const auto byte = [&](unsigned depth) {
      return static_cast<uint8_t>(prefix.first().number() >>
                                  (bits_in(prefix.family()) - 8 * (depth + 1)));
    };
    Slot node = root(prefix.family());
    unsigned depth = 0;
    for (; prefix.length() > 8 * (depth + 1); ++depth) node = descend(node, byte(depth));
    const size_t covered = size_t{1} << (8 * (depth + 1) - prefix.length());
    std::fill_n(&nodes_[node][byte(depth)], covered, value);
  }

  Slot descend(Slot node, uint8_t byte) {
    if (const Slot inherited = nodes_[node][byte]; (inherited & child) == 0) {
      nodes_[node][byte] = child | static_cast<Slot>(nodes_.size());
      nodes_.emplace_back().fill(inherited);
    }
    return nodes_[node][byte] & ~child;
  }

  std::vector<Node> nodes_ = std::vector<Node>(2);
  std::vector<Value> values_;
};

// Keeps a table true to its entries, at the cost of what each change covers. Readers get copies.
template <class Value>
class PrefixTable<Value>::Editor {
 public:
  explicit Editor(std::map<Prefix, Value> entries = {}) : entries_(std::move(entries)) {
    rebuild();
  }

  const std::map<Prefix, Value>& entries() const { return entries_; }
  const PrefixTable& table() const { return table_; }

  void set(const Prefix& prefix, Value value) {
    entries_.insert_or_assign(prefix, std::move(value));
    repaint(prefix);
  }

  void erase(const Prefix& prefix) {
    if (entries_.erase(prefix) > 0) repaint(prefix);
  }

 private:
  size_t size() const { return table_.nodes_.size() + table_.values_.size(); }

  Slot slot_of(const Value& value) {
    const auto [place, is_new] = slots_.try_emplace(value, static_cast<Slot>(slots_.size() + 1));
    if (is_new) table_.values_.push_back(value);
    return place->second;
  }

  // A map yields each prefix before those inside it, so later ones simply paint over earlier ones.
  void rebuild() {
    table_ = {};
    slots_.clear();
    for (const auto& [prefix, value] : entries_) table_.paint(prefix, slot_of(value));
    size_when_built_ = size();
  }

  void repaint(const Prefix& changed) {
    Slot covering = 0;
    for (unsigned length = changed.length() + 1; covering == 0 && length-- > 0;)
      if (const auto found = entries_.find({changed.first(), length}); found != entries_.end())
        covering = slot_of(found->second);
    table_.paint(changed, covering);
    for (auto inner = entries_.upper_bound(changed);
         inner != entries_.end() && changed.contains(inner->first); ++inner)
      table_.paint(inner->first, slot_of(inner->second));
    // What has been painted over is not freed, so now and then it is left behind.
    if (size() > 2 * size_when_built_ + 64) rebuild();
  }

  std::map<Prefix, Value> entries_;
  std::map<Value, Slot> slots_;
  PrefixTable table_;
  size_t size_when_built_ = 0;
};

}  // namespace nimbus
