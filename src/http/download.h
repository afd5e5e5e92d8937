// Fetches files that are known by their digest, and keeps each under that name.
#pragma once

#include <stop_token>
#include <string>

#include "base/field.h"

namespace nimbus::http {

struct Artifact {
  std::string url;
  std::string sha256;

  static Artifact read(const Field& field);
  Json to_json() const;
  bool operator==(const Artifact&) const = default;
};

// What was served is not what was asked for, so trying again is no use.
struct WrongDigest : Failure {
  using Failure::Failure;
};

// Returns the file's path. Several threads may ask for the same one.
std::string download(const Artifact& artifact, const std::string& directory,
                     const std::stop_token& stop);

}  // namespace nimbus::http
