#include "dataplane/flows/flow_store.h"

#include <fcntl.h>
#include <sys/random.h>

#include <deque>

#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "dataplane/flows/flow_table.h"

namespace nimbus::dataplane {
namespace {

constexpr uint64_t magic = fingerprint("Nimbus flows");
constexpr uint64_t format = 1;

}  // namespace

HashSecret random_hash_secret() {
  HashSecret secret{};
  checked(getrandom(&secret, sizeof secret, 0), "get random bytes");
  return secret;
}

struct alignas(64) FlowStore::Header {
  uint64_t magic;
  uint64_t format;
  uint64_t boot;  // Expiry times mean nothing in another.
  uint64_t workers;
  uint64_t records_per_shard;
  HashSecret secret;

  size_t shard_size() const { return sizeof(ShardHeader) + records_per_shard * sizeof(Flow); }
  size_t file_size() const { return sizeof(Header) + workers * (shard_size() + records_per_shard); }

  Shard shard_in(const Mapping& memory, size_t worker) const {
    const size_t start = sizeof(Header) + worker * shard_size();
    const size_t marks = sizeof(Header) + workers * shard_size();
    return {memory.view<ShardHeader>(start, 1).front(),
            memory.view<Flow>(start + sizeof(ShardHeader), records_per_shard),
            memory.view<uint8_t>(marks + worker * records_per_shard, records_per_shard), secret};
  }

  // Why a file with this header has nothing to give; empty if it may have.
  std::string_view obstacle_to(const Header& wanted) const {
    if (format != wanted.format) return "it is in a format that this release does not read";
    if (boot != wanted.boot) return "it is from before the last boot";
    const bool is_sound =
        workers > 0 && workers <= limits::max_workers && records_per_shard <= limits::max_flows;
    return is_sound ? "" : "it is damaged";
  }
};

FlowStore::FlowStore(const config::Platform& platform, HashSecret secret)
    : memory_(open(platform, secret)), log_memory_(open_log(platform)) {
  memory_.prefer_huge_pages();
  if (!loss_.empty()) nimbus::log::warning("{}", loss_);
}

Mapping FlowStore::open(const config::Platform& platform, HashSecret secret) {
  const std::string& path = platform.flow_file;
  Header header{magic,
                format,
                0,
                platform.workers,
                (platform.flows + platform.workers - 1) / platform.workers,
                secret};
  if (path.empty()) {
    Mapping memory(header.file_size());
    memory.view<Header>(0, 1).front() = header;
    return memory;
  }

  header.boot = fingerprint(read_file("/proc/sys/kernel/random/boot_id"));
  make_directories(directory_of(path));
  const Fd file = open_for_mapping(path);
  Header found{};
  const bool is_new = checked(read(file.get(), &found, sizeof found), "read {}", path) == 0;
  if (!is_new && found.magic != magic)
    fail("platform.flowFile: {} holds something else; remove it or name another file", path);
  if (const std::string_view obstacle = found.obstacle_to(header); !obstacle.empty()) {
    if (!is_new) loss_ = fmt::format("starting without the flows in {}: {}", path, obstacle);
    checked(ftruncate(file.get(), 0), "empty {}", path);
    checked(pwrite(file.get(), &header, sizeof header, 0), "write {}", path);
  } else if (found.workers != header.workers ||
             found.records_per_shard != header.records_per_shard) {
    return resize(file, found, header, platform);
  }
  return Mapping::of_file(file, header.file_size());
}

// Into a second file, so that a crash on the way loses nothing.
Mapping FlowStore::resize(const Fd& old_file, const Header& found, Header wanted,
                          const config::Platform& platform) {
  const Mapping old_memory = Mapping::of_file(old_file, found.file_size());
  const std::string next = platform.flow_file + ".new";
  remove_tree(next);
  Mapping memory = Mapping::of_file(open_for_mapping(next), wanted.file_size());
  wanted.secret = found.secret;
  memory.view<Header>(0, 1).front() = wanted;

  std::deque<FlowTable> tables;
  for (unsigned worker = 0; worker < platform.workers; ++worker) {
    const Shard shard = wanted.shard_in(memory, worker);
    shard.header.identities = found.shard_in(old_memory, 0).header.identities;
    tables.emplace_back(shard, platform);
  }
  size_t lost = 0;
  for (size_t worker = 0; worker < found.workers; ++worker) {
    const Shard old = found.shard_in(old_memory, worker);
    for (const Flow& flow :
         old.records.first(std::min<size_t>(old.header.used, old.records.size()))) {
      if (!flow.is_sound() || !flow.live) continue;
      const size_t new_worker = flow.translation == Translation::shared
                                    ? home_worker(flow.key.port, platform.workers)
                                    : owner_of_hash(wanted.secret.hash(flow.key), platform.workers);
      FlowTable& table = tables[found.workers == platform.workers ? worker : new_worker];
      if (table.has_room(flow.key.port))
        table.insert(flow);
      else
        ++lost;
    }
  }
  checked(rename(next.c_str(), platform.flow_file.c_str()), "replace {}", platform.flow_file);
  if (lost > 0)
    loss_ = fmt::format(
        "starting without {} flows, for which the new `workers` and `flows` leave no room", lost);
  return memory;
}

// It begins with a copy of the flows' header, and is of no use beside any other.
Mapping FlowStore::open_log(const config::Platform& platform) const {
  const Header& header = memory_.view<Header>(0, 1).front();
  const size_t size = sizeof header + header.workers * FlowLog::size_for(header.records_per_shard);
  if (platform.flow_file.empty()) return Mapping(size);
  const std::string path = platform.flow_file + ".log";
  const Fd file = open_for_mapping(path);
  std::array<char, sizeof header> found{};
  checked(read(file.get(), found.data(), found.size()), "read {}", path);
  if (std::memcmp(found.data(), reinterpret_cast<const char*>(&header), found.size()) != 0) {
    checked(ftruncate(file.get(), 0), "empty {}", path);
    checked(pwrite(file.get(), &header, sizeof header, 0), "write {}", path);
  }
  return Mapping::of_file(file, size);
}

FlowLog FlowStore::log(unsigned worker) const {
  const size_t size = FlowLog::size_for(memory_.view<Header>(0, 1).front().records_per_shard);
  return FlowLog(log_memory_.view<char>(sizeof(Header) + worker * size, size));
}

void FlowStore::Shard::map_ahead() const {
  const auto page = static_cast<uintptr_t>(getpagesize());
  const auto used =
      std::as_writable_bytes(records.first(std::min<size_t>(header.used, records.size())));
  const size_t into_page = reinterpret_cast<uintptr_t>(used.data()) % page;
  madvise(used.data() - into_page, used.size() + into_page, MADV_POPULATE_WRITE);
}

FlowStore::Shard FlowStore::shard(unsigned worker) const {
  return memory_.view<Header>(0, 1).front().shard_in(memory_, worker);
}

}  // namespace nimbus::dataplane
