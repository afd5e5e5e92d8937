// What an archive keeps on its volume: a cluster's audit log, and snapshots of its etcd. Both are
// directories of files that are named by the time at which they were begun.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/time.h"

namespace nimbus::archive {

// Such as 20270102T030405Z.
std::string name_for(WallTime time);
bool is_a_name(const std::string& text);

class Series {
 public:
  Series(std::string directory, size_t max_files);

  // Oldest first.
  std::vector<std::string> names() const;
  std::string path_of(const std::string& name) const { return directory_ + "/" + name; }
  // One after all that it has, even if the clock has gone back.
  std::string next_name(WallTime now) const;
  void drop_oldest() const;

 private:
  std::string directory_;
  size_t max_files_;
};

class AuditLog {
 public:
  explicit AuditLog(const std::string& directory, size_t segment_bytes = size_t{16} << 20,
                    size_t max_segments = 512);

  const Series& segments() const { return segments_; }
  // Whole lines. They are on the drive when it returns.
  void append(std::string_view lines, WallTime now);

 private:
  Series segments_;
  size_t segment_bytes_;
  std::mutex mutex_;
};

class Snapshots {
 public:
  // Gives the bytes of a snapshot to its argument, piece by piece.
  using Source = std::function<void(const std::function<void(std::string_view)>&)>;

  Snapshots(const std::string& directory, size_t kept) : files_(directory, kept) {}

  const Series& files() const { return files_; }
  // Returns its name. One that is not whole is not kept, and displaces no other.
  std::string take(const Source& source, WallTime now);
  std::optional<WallTime> newest() const;

 private:
  Series files_;
  std::mutex mutex_;
};

}  // namespace nimbus::archive
