// The memory that flow records live in. In a file on tmpfs, they outlive the process.
#pragma once

#include <memory>

#include "dataplane/flows/flow_log.h"
#include "dataplane/flows/hash_index.h"
#include "dataplane/flows/nat_workers.h"

namespace nimbus::dataplane {

HashSecret random_hash_secret();

class FlowStore {
 public:
  struct alignas(64) ShardHeader {
    uint32_t used;                               // No record from here on has ever been touched.
    std::array<uint64_t, max_ports> identities;  // Of the attachment that each port's flows are of.
  };

  // One worker's part.
  struct Shard {
    ShardHeader& header;
    std::span<Flow> records;
    std::span<uint8_t> changed;  // By position; set after a record is made or ended.
    HashSecret secret;

    // Maps the records that are in use at once, which is far quicker than a fault for each page.
    void map_ahead() const;
  };

  // The flows of a file that was made for other `workers` or `flows` are spread anew. A file of
  // another format or boot is started afresh.
  // `secret` is for a store that starts afresh.
  explicit FlowStore(const config::Platform& platform, HashSecret secret = random_hash_secret());

  Shard shard(unsigned worker) const;
  FlowLog log(unsigned worker) const;
  // The one thing that workers share. It is not stored.
  PinnedPorts& pinned_ports(PortId port) const { return (*pinned_)[index(port)]; }

  // Which flows it could not keep, and why; empty if it kept all.
  const std::string& loss() const { return loss_; }

 private:
  struct Header;

  Mapping open(const config::Platform& platform, HashSecret secret);
  Mapping resize(const Fd& old_file, const Header& found, Header wanted,
                 const config::Platform& platform);
  Mapping open_log(const config::Platform& platform) const;

  std::string loss_;
  Mapping memory_;
  Mapping log_memory_;
  std::unique_ptr<std::array<PinnedPorts, max_ports>> pinned_ =
      std::make_unique<std::array<PinnedPorts, max_ports>>();
};

}  // namespace nimbus::dataplane
