// Owns mapped memory, which reads as zeros and costs nothing until it is touched.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <memory>
#include <span>

#include "base/error.h"
#include "base/fd.h"

namespace nimbus {

// Makes it, for this user alone, if it is not there.
inline Fd open_for_mapping(const std::string& path) {
  return Fd(checked(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open {}", path));
}

class Mapping {
 public:
  // With a file, what is written outlives the process.
  explicit Mapping(size_t size, int file = -1) : start_(nullptr, Unmap{size}) {
    const int kind = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, kind, file, 0);
    checked(start == MAP_FAILED ? -1 : 0, "map {} bytes of memory", size);
    start_.reset(static_cast<char*>(start));
  }

  // Gives the file that size first.
  static Mapping of_file(const Fd& file, size_t size) {
    checked(ftruncate(file.get(), static_cast<off_t>(size)), "give a file {} bytes", size);
    return Mapping(size, file.get());
  }

  // For a large table that is read at random. Whether it gets them is the kernel's choice.
  void prefer_huge_pages() const {
    madvise(start_.get(), start_.get_deleter().size, MADV_HUGEPAGE);
  }

  template <class T>
  std::span<T> view(size_t offset, size_t count) const {
    return {reinterpret_cast<T*>(start_.get() + offset), count};
  }

 private:
  struct Unmap {
    size_t size;
    void operator()(char* start) const { munmap(start, size); }
  };

  std::unique_ptr<char, Unmap> start_;
};

}  // namespace nimbus
