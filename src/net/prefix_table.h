// Longest-prefix match for both families: a trie that takes one byte of the address per step.
//
// It is built once and then only read. A node costs 1 KiB, so a small VPC's table is a few KiB,
// where DPDK's rte_fib takes 32 MiB or more.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "net/address.h"

namespace nimbus {

template <class Value>
class PrefixTable {
 public:
  PrefixTable() = default;

  // A map yields each prefix before those inside it, so later ones simply paint over earlier ones.
  explicit PrefixTable(const std::map<Prefix, Value>& entries) {
    values_.reserve(entries.size());
    for (const auto& [prefix, value] : entries) {
      values_.push_back(value);
      paint(prefix, static_cast<Slot>(values_.size()));
    }
  }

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
    const Bytes address = prefix.first().bytes();
    Slot node = root(prefix.family());
    unsigned depth = 0;
    for (; prefix.length() > 8 * (depth + 1); ++depth) node = descend(node, address[depth]);
    const size_t covered = size_t{1} << (8 * (depth + 1) - prefix.length());
    std::fill_n(&nodes_[node][address[depth]], covered, value);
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

}  // namespace nimbus
