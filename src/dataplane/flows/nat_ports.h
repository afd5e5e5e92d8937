// Who has each port of an attachment's NAT blocks, in one protocol and on one worker.
//
// While a port is free, an endpoint gets one of its own and keeps it for all its flows (RFC 4787
// REQ-1 and REQ-3, RFC 5382 REQ-1 and REQ-7). When none is, a flow becomes the guest of a port that
// has no other flow to the same remote end. Nothing here is stored: it follows from the flows.
#pragma once

#include <vector>

#include "config/network.h"
#include "dataplane/flows/flow_table.h"

namespace nimbus::dataplane {

class NatPorts {
 public:
  struct Choice {
    Endpoint outer;
    Flow* displaced = nullptr;  // A closed connection that has that port, and must end first.
  };

  NatPorts(const config::Interface& interface, const FlowTable& table, const NatWorkers& workers);

  size_t in_use(size_t block) const { return blocks_[block].in_use; }

  void prefetch(const Endpoint& outer) const {
    if (const auto slot = slot_of(outer)) __builtin_prefetch(&slots_[*slot]);
  }

  // For a packet that has come in: puts the host's end of `key` in place of the outside one.
  bool find_local_end(FlowKey& key) const {
    const auto slot = slot_of({low_bytes(key.local), key.local_port});
    if (!slot) return false;
    if (const Flow* guest = guest_of(*slot, key)) {
      key.local = guest->key.local;
      key.local_port = guest->key.local_port;
      return true;
    }
    key.local = mapped(slots_[*slot].owner.address);
    key.local_port = slots_[*slot].owner.port;
    return slots_[*slot].flows > 0;
  }

  // Others cannot guess it (RFC 6056 §3.3.1).
  std::optional<Choice> choose(const FlowKey& key, Seconds now) const;

  // False only for a damaged record, or one whose block has gone.
  bool may_hold(const Flow& record) const;
  void hold(const Flow& record);
  void release(const Flow& record);

 private:
  struct Block {
    config::NatBlock range;
    uint32_t first_slot = 0;
    std::span<const uint32_t> ours;  // The slots that this worker gives out.
    size_t in_use = 0;
    size_t ours_in_use = 0;
  };

  struct Slot {
    Endpoint owner;
    uint8_t block = 0;
    uint32_t flows = 0;  // The owner's.
    uint32_t guests = 0;

    bool is_free() const { return flows == 0 && guests == 0; }
  };

  std::optional<uint32_t> slot_of(const Endpoint& outer) const {
    for (const Block& block : blocks_)
      if (block.range.contains(outer.address, outer.port.value()))
        return block.first_slot + outer.port.value() - block.range.ports.first;
    return std::nullopt;
  }
  Flow* guest_of(uint32_t slot, const FlowKey& key) const {
    return slots_[slot].guests > 0 ? find_guest(slot, key) : nullptr;
  }

  Endpoint outer_of(uint32_t slot) const;
  uint64_t guest_hash(uint32_t slot, const FlowKey& key) const;
  Flow* find_guest(uint32_t slot, const FlowKey& key) const;
  // The flow that uses the slot towards the remote end of `key`.
  Flow* user_of(uint32_t slot, FlowKey key) const;
  std::optional<uint32_t> own_slot(const FlowKey& key, uint64_t hash) const;
  std::optional<uint32_t> free_slot(uint64_t hash) const;
  std::optional<Choice> slot_to_share(const FlowKey& key, Seconds now) const;
  void count(uint32_t slot, bool is_in_use);

  const FlowTable& table_;
  const NatWorkers& workers_;
  std::vector<Block> blocks_;
  size_t open_blocks_ = 0;  // All but one that is draining.
  std::vector<Slot> slots_;
  std::vector<uint32_t> ours_;
  size_t ours_open_ = 0;
  HashIndex owners_;  // Slots, by their owners.
  HashIndex guests_;  // Flow records, by their slots and remote ends.
};

}  // namespace nimbus::dataplane
