// Which worker has each of an attachment's NAT flows.
//
// A packet on its way out shows only the host's port, and a reply only the outside one. So ports of
// both kinds are divided among the workers, and a worker gives its own local ports its own outside
// ports.
//
// A stored flow may not fit that division: it was opened with another number of workers, or by
// release d1cc057. All such flows are with the attachment's home worker, and their ports are pinned
// to that worker until they have ended.
#pragma once

#include <atomic>
#include <map>

#include "dataplane/flows/flow.h"

namespace nimbus::dataplane {

inline unsigned home_worker(PortId port, unsigned workers) {
  return static_cast<unsigned>(index(port) % workers);
}

// Not a remainder, as Linux gives outgoing connections even ports.
inline unsigned worker_of_port(Be16 port, unsigned workers) {
  return (port.value() * 0x9e3779b1U >> 16) * workers >> 16;
}

enum class NatSide : uint8_t { local, outside };

// Every worker reads it, and only the home worker writes.
class PinnedPorts {
 public:
  // All are, until the home worker has read its flows.
  bool contains(NatSide side, Be16 port) const {
    const Extent extent = extent_.load(std::memory_order_acquire);
    if (extent != Extent::some) return extent == Extent::all;
    const uint32_t bit = bit_of(side, port);
    return (words_[bit / 64].load(std::memory_order_relaxed) >> bit % 64 & 1) != 0;
  }

  void pin(NatSide side, Be16 port) {
    const uint32_t bit = bit_of(side, port);
    ++flows_[bit];
    words_[bit / 64] |= uint64_t{1} << bit % 64;
    if (extent_ == Extent::none) extent_ = Extent::some;
  }

  void unpin(NatSide side, Be16 port) {
    const uint32_t bit = bit_of(side, port);
    if (--flows_[bit] > 0) return;
    flows_.erase(bit);
    words_[bit / 64] &= ~(uint64_t{1} << bit % 64);
    if (flows_.empty()) extent_ = Extent::none;
  }

  // Between these two, every flow is pinned anew. A port that stays pinned never seems free.
  void begin_recount() { flows_.clear(); }
  void end_recount() {
    std::array<uint64_t, word_count> words{};
    for (const auto& [bit, count] : flows_) words[bit / 64] |= uint64_t{1} << bit % 64;
    for (size_t i = 0; i < word_count; ++i) words_[i].store(words[i], std::memory_order_relaxed);
    extent_ = flows_.empty() ? Extent::none : Extent::some;
  }

 private:
  enum class Extent : uint8_t { all, some, none };
  static constexpr size_t word_count = 2 * 65'536 / 64;

  static uint32_t bit_of(NatSide side, Be16 port) {
    return uint32_t{static_cast<uint8_t>(side)} << 16 | port.value();
  }

  std::atomic<Extent> extent_ = Extent::all;
  std::array<std::atomic<uint64_t>, word_count> words_{};
  std::map<uint32_t, uint32_t> flows_;  // By bit.
};

// One worker's view of that, for one attachment.
class NatWorkers {
 public:
  NatWorkers() = default;
  NatWorkers(PinnedPorts& pinned, PortId port, size_t ports_in_block, unsigned self,
             unsigned workers)
      : pinned_(&pinned),
        self_(self),
        workers_(workers),
        home_(home_worker(port, workers)),
        is_divided_(workers > 1 && ports_in_block >= min_ports_per_worker * workers) {}

  unsigned worker_for(NatSide side, Be16 port) const {
    return !is_divided_ || pinned_->contains(side, port) ? home_ : worker_of_port(port, workers_);
  }
  bool is_at_home() const { return self_ == home_; }
  // Whether it falls to this worker, were it not pinned.
  bool is_ours(Be16 port) const {
    return is_divided_ ? worker_of_port(port, workers_) == self_ : is_at_home();
  }
  bool may_give_out(Be16 port) const { return worker_for(NatSide::outside, port) == self_; }
  bool may_have(const Flow& flow) const {
    return is_at_home() || (is_ours(flow.key.local_port) && is_ours(flow.outer.port));
  }

  void note_opened(const Flow& flow) const { apply(&PinnedPorts::pin, flow); }
  void note_closed(const Flow& flow) const { apply(&PinnedPorts::unpin, flow); }

 private:
  static constexpr size_t min_ports_per_worker = 16;

  void apply(void (PinnedPorts::*change)(NatSide, Be16), const Flow& flow) const {
    for (const auto& [side, port] :
         {std::pair(NatSide::local, flow.key.local_port), {NatSide::outside, flow.outer.port}})
      if (worker_of_port(port, workers_) != self_) (pinned_->*change)(side, port);
  }

  PinnedPorts* pinned_ = nullptr;
  unsigned self_ = 0;
  unsigned workers_ = 1;
  unsigned home_ = 0;
  bool is_divided_ = false;
};

}  // namespace nimbus::dataplane
