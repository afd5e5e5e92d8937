// AES-256-GCM as ESP uses it (RFC 4106), in place. The code is OpenSSL's, which picks the
// processor's vector or Arm crypto instructions.
#pragma once

#include <memory>

#include "config/encryption.h"

namespace nimbus::dataplane {

class Gcm {
 public:
  static constexpr size_t tag_size = 16;

  explicit Gcm(const config::TrafficKey& key);

  // `text` ends with the tag, or with room for it.
  bool seal(Be64 iv, ByteView associated, std::span<uint8_t> text);
  // If it is not authentic, it is left as it was.
  bool open(Be64 iv, ByteView associated, std::span<uint8_t> text);

  // With many peers, a key's tables have left the cache by the time of its next packet.
  void prefetch() const {
    constexpr size_t state_size = 1024;  // In OpenSSL 3.0. A wrong size costs only speed.
    for (size_t at = 0; at < state_size; at += 64)
      __builtin_prefetch(static_cast<const char*>(state_.get()) + at);
  }

 private:
  struct Free {
    void operator()(void* state) const;
  };

  bool run(bool encrypts, Be64 iv, ByteView associated, std::span<uint8_t> text);

  std::unique_ptr<void, Free> state_;
  std::array<uint8_t, 12> nonce_{};
};

}  // namespace nimbus::dataplane
