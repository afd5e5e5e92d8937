#include "dataplane/esp/replay_store.h"

#include "base/files.h"
#include "base/text.h"

namespace nimbus::dataplane {
namespace {

constexpr uint64_t replay_format = fingerprint("Nimbus replay records 1");
constexpr size_t max_records = 65'536;
constexpr size_t header_size = 64;
constexpr size_t store_size = header_size + max_records * sizeof(ReplayRecord);

}  // namespace

struct ReplayStore::Header {
  uint64_t format;
  uint64_t boot;  // On a disk, the newest receipts would have been lost with the power.
  uint64_t used;
};

std::optional<uint32_t> ReplayRecord::newest_epoch() const {
  std::optional<uint32_t> newest;
  if (const uint32_t lowest = floor; lowest < Spi::epochs) newest = lowest;
  for (const Lane& lane : lanes)
    if (const uint64_t mark = lane.newest;
        mark != 0 && (!newest || is_before(*newest, epoch_in(mark))))
      newest = epoch_in(mark);
  return newest;
}

ReplayStore::ReplayStore(const std::string& path) : memory_(store_size) {
  if (path.empty()) return;
  make_directories(directory_of(path));
  const Fd file = open_for_mapping(path);
  const Header fresh{replay_format, fingerprint(read_file("/proc/sys/kernel/random/boot_id")), 0};
  Header found{};
  checked(read(file.get(), &found, sizeof found), "read {}", path);
  if (found.format != fresh.format || found.boot != fresh.boot || found.used > max_records) {
    checked(ftruncate(file.get(), 0), "empty {}", path);
    checked(pwrite(file.get(), &fresh, sizeof fresh, 0), "write {}", path);
  }
  memory_ = Mapping::of_file(file, store_size);
  for (ReplayRecord& record : memory_.view<ReplayRecord>(header_size, header().used))
    by_channel_[record.channel] = &record;
}

ReplayStore::Header& ReplayStore::header() const { return memory_.view<Header>(0, 1).front(); }

ReplayRecord* ReplayStore::find(uint64_t channel) const {
  const auto found = by_channel_.find(channel);
  return found == by_channel_.end() ? nullptr : found->second;
}

ReplayRecord* ReplayStore::add(uint64_t channel, uint32_t floor, const std::set<uint64_t>& in_use) {
  ReplayRecord* record = nullptr;
  if (header().used < max_records) {
    record = &memory_.view<ReplayRecord>(header_size, max_records)[header().used++];
  } else {
    const auto idle = std::ranges::find_if(
        by_channel_, [&](const auto& item) { return !in_use.contains(item.first); });
    if (idle == by_channel_.end()) return nullptr;
    record = by_channel_.extract(idle).mapped();
    record->channel = 0;
    for (ReplayRecord::Lane& lane : record->lanes) lane.newest = 0;
  }
  record->floor = floor;
  record->channel = channel;  // Last, so that a record that is half made is no channel's.
  return by_channel_[channel] = record;
}

}  // namespace nimbus::dataplane
