// Fetches files that are known by their digest, and keeps each under that name.
#pragma once

#include "base/scheduler.h"
#include "http/client.h"

namespace nimbus::http {

struct Artifact {
  std::string url;
  std::string sha256;

  bool operator==(const Artifact&) const = default;
};

struct Download {
  Artifact artifact;
  std::string directory;
  // What errors about the file call it, and the directory.
  std::string name = artifact.url;
  std::string place = directory;
  // Is asked to free that many bytes in the directory, and returns whether it has.
  std::function<bool(uint64_t)> make_room;
  std::stop_token stop;
};

// Returns the file's path. Several tasks may ask for the same one. It fails with the kind `refused`
// if the digest is wrong, and `too_large` if the file would fill the drive, which others need too.
std::string download(const Download& wanted, const Transport& send = Client(),
                     Scheduler& scheduler = threads());

}  // namespace nimbus::http
