#include "http/download.h"

#include <fcntl.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

namespace nimbus::http {
namespace {

// A tenth of what is free is left for the state that must still be saved there, up to this.
constexpr uint64_t largest_reserve = uint64_t{1} << 30;

uint64_t room_in(const std::string& directory) {
  const uint64_t free = std::filesystem::space(directory).available;
  return free - std::min(free / 10, largest_reserve);
}

}  // namespace

std::string download(const Download& wanted, const Transport& send, Scheduler& scheduler) {
  const Artifact& artifact = wanted.artifact;
  const std::string& directory = wanted.directory;
  std::string path = directory + "/" + artifact.sha256;
  if (file_exists(path)) return path;
  make_directories(directory);
  // It has no name until it is whole, so a crash leaves nothing behind.
  const Fd file(checked(open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0644),
                        "write in {}", directory));
  Sha256 digest;
  uint64_t room = room_in(directory);
  uint64_t received = 0;
  const auto require_room = [&](uint64_t size) {
    if (size > room && wanted.make_room && wanted.make_room(size - room))
      room = received + room_in(directory);
    if (size > room)
      fail(ErrorKind::too_large,
           "{} is too large for {}: it takes {} MiB, and there is room for {}", wanted.name,
           wanted.place, size >> 20, room >> 20);
  };
  const auto keep = [&](std::string_view more) {
    require_room(received + more.size());
    received += more.size();
    scheduler.run_blocking([&] {
      digest.add(more);
      write_all(file.get(), more, path);
    });
    return true;
  };
  try {
    const Response response = send({.url = artifact.url,
                                    .follow_redirects = true,
                                    .timeout = 1h,
                                    .stop = wanted.stop,
                                    .on_data = keep,
                                    .on_length = require_room});
    if (response.status != 200) fail("the server answered {}", response.status);
  } catch (const Failure& problem) {
    if (problem.is(ErrorKind::too_large)) throw;
    fail("cannot download {}: {}", artifact.url, problem.what());
  }
  if (const std::string found = digest.hex(); found != artifact.sha256)
    fail(ErrorKind::refused, "{} has the digest {}, and not {}", wanted.name, found,
         artifact.sha256);
  scheduler.run_blocking([&] { checked(fsync(file.get()), "sync {}", path); });
  const int linked = linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file.get()).c_str(), AT_FDCWD,
                            path.c_str(), AT_SYMLINK_FOLLOW);
  if (errno != EEXIST) checked(linked, "write {}", path);
  return path;
}

}  // namespace nimbus::http
