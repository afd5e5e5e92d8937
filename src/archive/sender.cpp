// Follows an API server's audit log. The server renames audit.log to audit-TIME.log when it is
// full, so the file whose name sorts first is the oldest. Its inode tells whether we have begun on
// it.
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "archive/archive.h"
#include "base/fd.h"
#include "base/text.h"

namespace nimbus::archive {
namespace {

std::string oldest_log_in(const std::string& directory) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory))
    if (entry.path().extension() == ".log") paths.insert(entry.path());
  return paths.empty() ? "" : *paths.begin();
}

}  // namespace

bool send_audit_log(const std::string& directory,
                    const std::function<void(const std::string& lines)>& send) {
  const std::string path = oldest_log_in(directory);
  if (path.empty()) return false;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat about{};
  if (fstat(file.get(), &about) != 0 || oldest_log_in(directory) != path) return true;

  const std::string position_path = directory + "/position";
  const auto position = split(file_exists(position_path) ? read_file(position_path) : "", ' ');
  const off_t sent = position.front() == std::to_string(about.st_ino)
                         ? parse_number<off_t>(position.back()).value_or(0)
                         : 0;
  std::string lines(std::min(size_t(std::max<off_t>(about.st_size - sent, 0)), max_audit_batch), 0);
  lines.resize(
      size_t(checked(pread(file.get(), lines.data(), lines.size(), sent), "read {}", path)));
  // A line that is longer than a batch goes in pieces, or it would hold up all after it.
  if (const size_t end = lines.rfind('\n');
      end != std::string::npos || lines.size() < max_audit_batch)
    lines.resize(end + 1);
  if (!lines.empty()) {
    send(lines);
    replace_file(position_path, fmt::format("{} {}", about.st_ino, sent + std::ssize(lines)));
    return true;
  }
  if (path.ends_with("/audit.log")) return false;
  remove_tree(position_path);  // First, as a later file may get this one's inode.
  remove_tree(path);
  return true;
}

}  // namespace nimbus::archive
