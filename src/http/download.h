// Fetches files that are known by their digest, and keeps each under that name.
#pragma once

#include <stop_token>
#include <string>

#include "base/error.h"

namespace nimbus::http {

struct Artifact {
  std::string url;
  std::string sha256;

  bool operator==(const Artifact&) const = default;
};

// What was served is not what was asked for, so trying again is no use.
struct WrongDigest : Failure {
  WrongDigest(const Artifact& wanted, std::string digest)
      : Failure(fmt::format("{} has the digest {}, and not {}", wanted.url, digest, wanted.sha256)),
        found(std::move(digest)) {}

  std::string found;
};

// It would fill the drive, which others need too.
struct NoRoom : Failure {
  NoRoom(const Artifact& wanted, uint64_t size, uint64_t free)
      : Failure(fmt::format("{} takes {} MiB, and there is room for {}", wanted.url, size >> 20,
                            free >> 20)),
        needed(size),
        room(free) {}

  uint64_t needed;
  uint64_t room;
};

// Returns the file's path. Several threads may ask for the same one.
std::string download(const Artifact& artifact, const std::string& directory,
                     const std::stop_token& stop);

}  // namespace nimbus::http
