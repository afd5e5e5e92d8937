// Makes and rotates a data plane's keys, and gives the workers a KeyTable for its network.
//
// We send with our old key pair until we are told that every peer knows the new one, and to a
// peer's newest, which it holds before anyone can know of it. We receive with all of them.
#pragma once

#include "config/network.h"
#include "config/platform.h"
#include "dataplane/esp/key_file.h"
#include "dataplane/esp/key_table.h"

namespace nimbus::dataplane {

class Keyring {
 public:
  // An epoch ends here, with three quarters of its sequence numbers to spare.
  static constexpr uint64_t packets_in_an_epoch = 1U << 30;

  explicit Keyring(const config::Platform& platform);

  // Whether time or use calls for follow(), even with the same network.
  bool is_due(Instant now, WallTime date) const;
  // If the keys cannot be saved it fails, and nothing has changed.
  void follow(const config::Network& network, Instant now, WallTime date);

  // Has the next follow() begin a new epoch for an outbound channel, later than `seen`.
  void renew(uint64_t channel, std::optional<uint32_t> seen) { renewals_[channel] = seen; }

  const std::shared_ptr<const KeyTable>& table() const { return table_; }
  std::vector<config::PublicKey> public_keys() const;  // Oldest first.
  uint64_t epochs_begun() const { return epochs_begun_; }

 private:
  class Builder;
  using Agreements =
      std::map<std::pair<config::PublicKey, config::PublicKey>, std::optional<Secret>>;

  bool is_worn(const KeyFile::Pair& pair, WallTime date) const;
  void add_replay_records(KeyTable& table, KeyFile& file);

  std::string directory_;
  std::string replay_path_;
  Duration traffic_key_life_;
  Duration key_pair_life_;
  KeyFile file_;
  Agreements agreements_;
  std::shared_ptr<const KeyTable> table_ = std::make_shared<KeyTable>();
  std::shared_ptr<ReplayStore> replay_store_;  // Once there is a channel.
  std::map<uint64_t, std::optional<uint32_t>> renewals_;
  Instant renew_at_;
  std::optional<Instant> forget_old_pair_at_;
  uint64_t epochs_begun_ = 0;
};

}  // namespace nimbus::dataplane
