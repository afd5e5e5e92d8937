#include "archive/store.h"

#include <fcntl.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"

namespace nimbus::archive {
namespace {

constexpr size_t sha256_bytes = 32;

std::optional<WallTime> time_of(std::string name) {
  if (name.size() != std::string_view("20270102T030405Z").size()) return std::nullopt;
  return parse_timestamp(name.insert(13, ":").insert(11, ":").insert(6, "-").insert(4, "-"));
}

Fd open_file(const std::string& path, int flags) {
  return Fd(checked(open(path.c_str(), flags | O_CLOEXEC, 0600), "open {}", path));
}

// A crash, or a full drive, can leave part of a line.
bool ends_within_a_line(const Fd& file) {
  char last = '\n';
  const off_t size = lseek(file.get(), 0, SEEK_END);
  return size > 0 && pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
}

}  // namespace

std::string name_for(WallTime time) {
  std::string name = timestamp(time);
  std::erase_if(name, [](char c) { return c == '-' || c == ':'; });
  return name;
}

bool is_a_name(const std::string& text) {
  const auto time = time_of(text);
  return time && name_for(*time) == text;
}

Series::Series(std::string directory, size_t max_files)
    : directory_(std::move(directory)), max_files_(max_files) {
  make_directories(directory_);
}

std::vector<std::string> Series::names() const {
  std::vector<std::string> found;
  for (const auto& entry : std::filesystem::directory_iterator(directory_))
    if (is_a_name(entry.path().filename())) found.push_back(entry.path().filename());
  std::ranges::sort(found);
  return found;
}

std::string Series::next_name(WallTime now) const {
  const std::vector<std::string> all = names();
  return name_for(all.empty() ? now : std::max(now, time_of(all.back()).value() + 1s));
}

void Series::drop_oldest() const {
  const std::vector<std::string> all = names();
  for (size_t at = 0; at + max_files_ < all.size(); ++at) remove_tree(path_of(all[at]));
}

AuditLog::AuditLog(const std::string& directory, size_t segment_bytes, size_t max_segments)
    : segments_(directory, max_segments), segment_bytes_(segment_bytes) {}

void AuditLog::append(std::string_view lines, WallTime now) {
  const std::scoped_lock lock(mutex_);
  const std::vector<std::string> all = segments_.names();
  const bool is_full =
      all.empty() || std::filesystem::file_size(segments_.path_of(all.back())) >= segment_bytes_;
  const std::string path = segments_.path_of(is_full ? segments_.next_name(now) : all.back());
  const Fd file = open_file(path, O_RDWR | O_CREAT | O_APPEND);
  if (is_full) segments_.drop_oldest();
  if (ends_within_a_line(file)) write_all(file.get(), "\n", path);
  write_all(file.get(), lines, path);
  checked(fdatasync(file.get()), "write {}", path);
}

// etcd ends a snapshot with the SHA-256 of all that comes before.
std::string Snapshots::take(const Source& source, WallTime now) {
  const std::scoped_lock lock(mutex_);
  const std::string partial = files_.path_of("partial");
  const Fd file = open_file(partial, O_WRONLY | O_CREAT | O_TRUNC);
  Sha256 digest;
  std::string tail;
  source([&](std::string_view piece) {
    write_all(file.get(), piece, partial);
    tail += piece;
    const size_t settled = tail.size() - std::min(tail.size(), sha256_bytes);
    digest.add(std::string_view(tail).substr(0, settled));
    tail.erase(0, settled);
  });
  if (digest.bytes() != tail) fail("the snapshot does not match its digest");
  checked(fsync(file.get()), "write {}", partial);
  const std::string name = files_.next_name(now);
  checked(rename(partial.c_str(), files_.path_of(name).c_str()), "name {}", partial);
  checked(fsync(open_file(directory_of(partial), O_RDONLY).get()), "name {}", partial);
  files_.drop_oldest();
  return name;
}

std::optional<WallTime> Snapshots::newest() const {
  const std::vector<std::string> all = files_.names();
  return all.empty() ? std::nullopt : time_of(all.back());
}

}  // namespace nimbus::archive
