// What encrypts and decrypts a burst of ESP packets.
#pragma once

#include "dataplane/esp/gcm.h"
#include "dataplane/esp/spi.h"
#include "net/headers.h"

namespace nimbus::dataplane {

// RFC 4106 §5. Only static keys last long enough to need 64 bits.
class AssociatedData {
 public:
  AssociatedData() = default;
  AssociatedData(Spi spi, uint64_t sequence)
      : words_{Be32(spi.value),
               Be32(static_cast<uint32_t>(spi.is_derived() ? sequence : sequence >> 32)),
               Be32(static_cast<uint32_t>(sequence))},
        size_(spi.is_derived() ? 8 : 12) {}

  operator ByteView() const { return bytes_of(words_).first(size_); }

 private:
  std::array<Be32, 3> words_;
  uint8_t size_ = 0;
};

struct CipherJob {
  Gcm* key = nullptr;
  std::span<uint8_t> packet;  // An ESP header, then the text, then the tag or room for it.
  AssociatedData associated;
  bool has_succeeded = false;
  void* buffer = nullptr;  // The port's, which `packet` is in.

  const EspHeader& header() const { return *reinterpret_cast<const EspHeader*>(packet.data()); }
  std::span<uint8_t> text() const { return packet.subspan(sizeof(EspHeader)); }

  void seal_here() { has_succeeded = key->seal(header().iv, associated, text()); }
  void open_here() { has_succeeded = key->open(header().iv, associated, text()); }
};

// This one calls the cipher's library directly. Each worker has its own.
class CipherEngine {
 public:
  CipherEngine() = default;
  CipherEngine(CipherEngine&&) = delete;
  virtual ~CipherEngine() = default;

  // Both return once every job is done.
  virtual void seal(std::span<CipherJob> jobs) { run(jobs, &CipherJob::seal_here); }
  // No text is left decrypted unless it is authentic.
  virtual void open(std::span<CipherJob> jobs) { run(jobs, &CipherJob::open_here); }

 private:
  // With many peers, a key's tables have left the cache by the time of its next packet.
  static void run(std::span<CipherJob> jobs, void (CipherJob::*work)()) {
    for (size_t nth = 0; nth < jobs.size(); ++nth) {
      if (nth + 1 < jobs.size() && jobs[nth + 1].key != jobs[nth].key)
        jobs[nth + 1].key->prefetch();
      (jobs[nth].*work)();
    }
  }
};

}  // namespace nimbus::dataplane
