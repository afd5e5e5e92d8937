// What has been received under each ESP channel, in a file that outlives the process. A new process
// takes everything up to the newest packet of each lane as seen.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <set>

#include "base/mapping.h"
#include "dataplane/esp/spi.h"

namespace nimbus::dataplane {

// It is stored, so a change to its layout needs a new format number in replay_store.cpp.
struct ReplayRecord {
  // The values of `floor` that are no epoch.
  static constexpr uint32_t no_floor = Spi::epochs;
  static constexpr uint32_t unknown_floor = Spi::epochs + 1;  // Earlier receipts are forgotten.

  // Each has one writer, the worker of its lane.
  struct alignas(64) Lane {
    std::atomic<uint64_t> newest;  // Under a derived key, the epoch is above the sequence number.
  };

  uint64_t channel;
  std::atomic<uint32_t> floor;           // Earlier epochs are refused.
  std::atomic<uint8_t> wants_new_epoch;  // Set by a worker that has refused a packet.
  std::array<Lane, Spi::max_lanes> lanes;

  static uint32_t epoch_in(uint64_t newest) { return static_cast<uint32_t>(newest >> 32); }
  // Of a derived key, on any lane.
  std::optional<uint32_t> newest_epoch() const;
};

// Only the control thread calls it.
class ReplayStore {
 public:
  // With no path, it lasts as long as the process. A file from before the last boot is emptied.
  explicit ReplayStore(const std::string& path);

  ReplayRecord* find(uint64_t channel) const;
  // When it is full, it takes the place of one that is not `in_use`. Nothing if there is none.
  ReplayRecord* add(uint64_t channel, uint32_t floor, const std::set<uint64_t>& in_use);

 private:
  struct Header;

  Header& header() const;

  Mapping memory_;
  std::map<uint64_t, ReplayRecord*> by_channel_;
};

}  // namespace nimbus::dataplane
