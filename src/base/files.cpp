#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/fd.h"

namespace nimbus {

namespace fs = std::filesystem;

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_to_end(int fd, std::string_view what) {
  std::string content;
  std::array<char, 65536> chunk{};
  while (const ssize_t got = checked(read(fd, chunk.data(), chunk.size()), "read {}", what)) {
    content.append(chunk.data(), static_cast<size_t>(got));
    if (content.size() > largest_document)
      fail("{} is larger than the limit of {} MiB", what, largest_document >> 20);
  }
  return content;
}

std::string read_file(const std::string& path) {
  const Fd file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read {}", path));
  return read_to_end(file.get(), path);
}

void write_all(int fd, std::string_view content, std::string_view what) {
  while (!content.empty()) {
    const ssize_t written = checked(write(fd, content.data(), content.size()), "write {}", what);
    content.remove_prefix(static_cast<size_t>(written));
  }
}

void write_file(const std::string& path, std::string_view content) {
  const Fd file(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644),
                        "write {}", path));
  write_all(file.get(), content, path);
}

void replace_file(const std::string& path, std::string_view content, mode_t mode) {
  const std::string draft = path + ".new";
  const Fd file(checked(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode),
                        "write {}", path));
  write_all(file.get(), content, path);
  checked(fsync(file.get()), "sync {}", path);
  checked(rename(draft.c_str(), path.c_str()), "replace {}", path);
  const Fd directory(checked(open(directory_of(path).c_str(), O_DIRECTORY | O_CLOEXEC),
                             "open the directory of {}", path));
  checked(fsync(directory.get()), "sync the directory of {}", path);
}

void make_directories(const std::string& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  if (problem) fail("cannot make the directory {}: {}", path, problem.message());
}

void remove_tree(const std::string& path) {
  std::error_code problem;
  fs::remove_all(path, problem);
  if (problem) fail("cannot remove {}: {}", path, problem.message());
}

std::string directory_of(const std::string& path) { return fs::absolute(path).parent_path(); }

std::string resolve_path(const std::string& directory, const std::string& path) {
  return fs::path(directory) / path;
}

TemporaryDirectory::TemporaryDirectory() : path_(fs::temp_directory_path() / "nimbus-XXXXXX") {
  checked(mkdtemp(path_.data()) == nullptr ? -1 : 0, "make the directory {}", path_);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace nimbus
