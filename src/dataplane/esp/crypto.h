// The primitives, all of them OpenSSL's, which picks the processor's vector or Arm crypto code.
#pragma once

#include <memory>

#include "config/encryption.h"

struct evp_cipher_ctx_st;

namespace nimbus::dataplane {

using Secret = std::array<uint8_t, 32>;

Secret random_secret();
uint64_t random_number();
Secret sha256(ByteView bytes);

config::PublicKey public_key_of(const Secret& private_key);
// X25519. Nothing for a public key of low order, which would make the result guessable.
std::optional<Secret> agree(const Secret& private_key, const config::PublicKey& peer);
// HKDF with SHA-256 and no salt (RFC 5869).
config::TrafficKey derive(const Secret& shared, ByteView context);

// AES-256-GCM as ESP uses it (RFC 4106), in place.
class Gcm {
 public:
  static constexpr size_t tag_size = 16;

  explicit Gcm(const config::TrafficKey& key);

  // `text` ends with the tag, or with room for it.
  bool seal(Be64 iv, ByteView associated, std::span<uint8_t> text);
  // If it is not authentic, it is left as it was.
  bool open(Be64 iv, ByteView associated, std::span<uint8_t> text);

 private:
  struct Free {
    void operator()(evp_cipher_ctx_st* context) const;
  };

  bool run(bool encrypts, Be64 iv, ByteView associated, std::span<uint8_t> text);

  std::unique_ptr<evp_cipher_ctx_st, Free> context_;
  std::array<uint8_t, 12> nonce_{};
};

}  // namespace nimbus::dataplane
