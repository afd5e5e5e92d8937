// Who has each port of a NAT block, in one protocol.
//
// An endpoint keeps one port for all its flows, and no port has two endpoints (RFC 4787 REQ-1 and
// REQ-3, RFC 5382 REQ-1 and REQ-7). Nothing here is stored: it follows from the flows.
#pragma once

#include <algorithm>
#include <vector>

#include "dataplane/flows/flow.h"
#include "dataplane/flows/hash_index.h"

namespace nimbus::dataplane {

class NatPorts {
 public:
  NatPorts(config::PortRange range, const HashSecret& secret)
      : range_(range),
        secret_(secret),
        index_(range.size()),
        owners_(range.size()),
        flows_(range.size()) {}

  size_t in_use() const { return in_use_; }

  const Endpoint* owner_of(Be16 port) const {
    return range_.contains(port.value()) && flows_[slot_of(port)] > 0 ? &owners_[slot_of(port)]
                                                                      : nullptr;
  }

  // The port that `local` has, or else a free one that others cannot guess (RFC 6056 §3.3.1).
  std::optional<Be16> port_for(const Endpoint& local) const {
    const uint64_t hash = secret_.hash(local);
    if (const auto slot = index_.find(hash, [&](uint32_t at) { return owners_[at] == local; }))
      return be16(range_.first + *slot);
    if (in_use_ == flows_.size()) return std::nullopt;
    const auto start = flows_.begin() + static_cast<ptrdiff_t>((hash >> 32) % flows_.size());
    auto free = std::find(start, flows_.end(), 0U);
    if (free == flows_.end()) free = std::find(flows_.begin(), start, 0U);
    return be16(range_.first + static_cast<size_t>(free - flows_.begin()));
  }

  void hold(Be16 port, const Endpoint& local) {
    const uint32_t slot = slot_of(port);
    if (flows_[slot]++ > 0) return;
    owners_[slot] = local;
    index_.insert(secret_.hash(local), slot);
    ++in_use_;
  }

  void release(Be16 port) {
    const uint32_t slot = slot_of(port);
    if (--flows_[slot] > 0) return;
    index_.erase(secret_.hash(owners_[slot]), slot);
    --in_use_;
  }

 private:
  uint32_t slot_of(Be16 port) const { return uint32_t{port.value()} - range_.first; }

  config::PortRange range_;
  HashSecret secret_;
  HashIndex index_;
  std::vector<Endpoint> owners_;
  std::vector<uint32_t> flows_;
  size_t in_use_ = 0;
};

}  // namespace nimbus::dataplane
