#pragma once

#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace nimbus::agent {

using Path = std::filesystem::path;

// Empty if the device has no such attribute.
inline std::string attribute(const Path& path) {
  return file_exists(path) ? excerpt(read_file(path), 100) : "";
}

// In order. None if there is no such directory.
inline std::set<Path> entries_of(const Path& directory) {
  std::error_code absent;
  return {std::filesystem::directory_iterator(directory, absent), {}};
}

}  // namespace nimbus::agent
