// A data plane's private keys, and what it has used of them. Nothing is used before it is on disk.
#pragma once

#include <map>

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

  struct Reservation {
    uint64_t last_sequence = 0;
    uint64_t first_iv = 0;

    bool operator==(const Reservation&) const = default;
  };

  std::vector<Pair> pairs;  // One; or, during a rotation, the old and the new.
  uint64_t next_epoch = 0;
  std::string rotation;
  std::map<std::string, Reservation> reservations;  // By a static key's digest.

  // Without a directory or a sound file, it is empty: and a new pair has no past to repeat.
  static KeyFile load(const std::string& directory);
  void save(const std::string& directory) const;
  bool operator==(const KeyFile&) const = default;
};

}  // namespace nimbus::dataplane
