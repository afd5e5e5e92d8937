// Finds records by a hash of their keys. It holds their positions and not pointers, so the records
// can be in a file; DPDK's rte_hash would keep a second copy of each key.
#pragma once

#include <bit>
#include <optional>

#include "base/mapping.h"
#include "net/address.h"

namespace nimbus::dataplane {

// Hosts choose the keys, so a secret keeps them from choosing the slots.
struct HashSecret {
  std::array<uint64_t, 2> words;

  template <class Key>
  uint64_t hash(const Key& key) const {
    static_assert(std::has_unique_object_representations_v<Key>);
    const auto word_at = [&](size_t offset) {
      uint64_t word = 0;
      if (offset < sizeof key)
        std::memcpy(&word, reinterpret_cast<const char*>(&key) + offset,
                    std::min(sizeof word, sizeof key - offset));
      return word;
    };
    uint64_t state = words[1];
#pragma GCC unroll 4
    for (size_t offset = 0; offset < sizeof key; offset += 16)
      state = fold(word_at(offset) ^ words[0], word_at(offset + 8) ^ state);
    return fold(state, 0x9e3779b97f4a7c15);
  }

 private:
  static uint64_t fold(uint64_t a, uint64_t b) {
    const Uint128 product = Uint128{a} * b;
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }
};

// Open addressing, never more than half full.
class HashIndex {
 public:
  explicit HashIndex(size_t capacity)
      : mask_(static_cast<uint32_t>(std::bit_ceil(2 * capacity) - 1)),
        memory_((size_t{mask_} + 1) * sizeof(Slot)),
        slots_(memory_.view<Slot>(0, size_t{mask_} + 1)) {
    memory_.prefer_huge_pages();
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask_]); }

  template <class Matches>
  std::optional<uint32_t> find(uint64_t hash, Matches matches) const {
    const auto tag = static_cast<uint32_t>(hash);
    for (uint32_t at = tag & mask_; slots_[at].is_used(); at = (at + 1) & mask_)
      if (slots_[at].tag == tag && matches(slots_[at].position())) return slots_[at].position();
    return std::nullopt;
  }

  void insert(uint64_t hash, uint32_t position) {
    const auto tag = static_cast<uint32_t>(hash);
    uint32_t at = tag & mask_;
    while (slots_[at].is_used()) at = (at + 1) & mask_;
    slots_[at] = {tag, position + 1};
  }

  // Moves later entries back into the gap, so that no tombstones build up.
  void erase(uint64_t hash, uint32_t position) {
    uint32_t gap = static_cast<uint32_t>(hash) & mask_;
    while (slots_[gap].position() != position) gap = (gap + 1) & mask_;
    for (uint32_t at = (gap + 1) & mask_; slots_[at].is_used(); at = (at + 1) & mask_) {
      if (((at - slots_[at].tag) & mask_) < ((at - gap) & mask_)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap] = {};
  }

 private:
  struct Slot {
    uint32_t tag;
    uint32_t position_plus_one;

    bool is_used() const { return position_plus_one != 0; }
    uint32_t position() const { return position_plus_one - 1; }
  };

  uint32_t mask_;
  Mapping memory_;
  std::span<Slot> slots_;
};

}  // namespace nimbus::dataplane
