// Whole-file reads and writes. Each fails with the path and the cause.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace nimbus {

inline constexpr size_t largest_document = size_t{64} << 20;

bool file_exists(const std::string& path);
std::string read_file(const std::string& path);
std::string read_to_end(int fd, std::string_view what);
void write_all(int fd, std::string_view content, std::string_view what);

// Writes in place, as /proc needs.
void write_file(const std::string& path, std::string_view content);

// After a crash at any moment, the file holds the old content or the new.
void replace_file(const std::string& path, std::string_view content, mode_t mode = 0644);

void make_directories(const std::string& path);
void remove_tree(const std::string& path);
std::string directory_of(const std::string& path);

// `path`, taken from `directory` unless it is absolute.
std::string resolve_path(const std::string& directory, const std::string& path);

// A new directory, only for this user, which is removed with this object.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(TemporaryDirectory&&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

}  // namespace nimbus
