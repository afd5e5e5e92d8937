// A data plane's private keys, and what it has used of them. Nothing is used before it is on disk.
#pragma once

#include <map>
#include <set>

#include "base/time.h"
#include "dataplane/esp/crypto.h"

namespace nimbus::dataplane {

struct KeyFile {
  struct Pair {
    Secret private_key{};
    int64_t made = 0;          // In seconds since 1970.
    uint64_t first_epoch = 0;  // What next_epoch was then.
    config::PublicKey public_key = public_key_of(private_key);

    bool operator==(const Pair&) const = default;
  };

  std::vector<Pair> pairs;  // One; or, during a rotation, the old and the new.
  uint64_t next_epoch = 0;
  std::string rotation;
  std::map<std::string, uint64_t>
      reservations;  // By a static key's digest: its last sequence number.
  // The ids of those that it has been ready to receive on. Nothing if any may have been.
  std::optional<std::set<uint64_t>> channels = std::set<uint64_t>();

  // Without a directory or a sound file, it is empty: and a new pair has no past to repeat.
  // If the file has been put back from a copy, its counters leap ahead.
  static KeyFile load(const std::string& directory);
  void save(const std::string& directory) const;
  bool operator==(const KeyFile&) const = default;
};

}  // namespace nimbus::dataplane
