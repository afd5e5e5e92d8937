// AES-256-GCM as ESP uses it (RFC 4106), in place. The code is a library's, which picks the
// processor's vector or Arm crypto instructions.
#pragma once

#include <memory>

#include "config/encryption.h"

namespace nimbus::dataplane {

// One key, in one library's form.
class GcmKey {
 public:
  using Nonce = std::array<uint8_t, 12>;
  static constexpr size_t tag_size = 16;

  static std::unique_ptr<GcmKey> of_openssl(ByteView key);
  // Null except on x86, where it takes half as long for a packet.
  static std::unique_ptr<GcmKey> of_ipsec_mb(ByteView key);

  GcmKey() = default;
  GcmKey(GcmKey&&) = delete;
  virtual ~GcmKey() = default;

  // `text` ends with the tag, or with room for it.
  virtual bool seal(const Nonce& nonce, ByteView associated, std::span<uint8_t> text) = 0;
  // It decrypts even what is not authentic.
  virtual bool open(const Nonce& nonce, ByteView associated, std::span<uint8_t> text) = 0;
  // What those will read. A wrong guess costs only speed.
  virtual ByteView tables() const = 0;
};

class Gcm {
 public:
  static constexpr size_t tag_size = GcmKey::tag_size;

  // The same key, as a crypto device holds it.
  struct Session {
    Session() = default;
    Session(Session&&) = delete;
    virtual ~Session() = default;
  };

  explicit Gcm(const config::TrafficKey& key)
      : secret_(std::make_unique<Secret>(key)), key_(GcmKey::of_ipsec_mb(secret())) {
    if (!key_) key_ = GcmKey::of_openssl(secret());
    tables_ = key_->tables();
    std::ranges::copy(std::span(key).last(salt_.size()), salt_.begin());
  }

  bool seal(Be64 iv, ByteView associated, std::span<uint8_t> text) {
    return key_->seal(nonce_for(iv), associated, text);
  }

  // If it is not authentic, it is left as it was.
  bool open(Be64 iv, ByteView associated, std::span<uint8_t> text) {
    if (key_->open(nonce_for(iv), associated, text)) return true;
    key_->open(nonce_for(iv), associated, text);  // Counter mode undoes itself.
    return false;
  }

  void prefetch() const {
    __builtin_prefetch(key_.get());
    for (size_t at = 0; at < tables_.size(); at += 64) __builtin_prefetch(&tables_[at]);
  }

  ByteView secret() const {
    return std::span(secret_->bytes).first(secret_->bytes.size() - salt_.size());
  }

  GcmKey::Nonce nonce_for(Be64 iv) const {
    struct {
      std::array<uint8_t, 4> salt;
      Be64 iv;
    } const nonce{salt_, iv};
    return std::bit_cast<GcmKey::Nonce>(nonce);
  }

  std::unique_ptr<Session> session;

 private:
  struct Secret {
    explicit Secret(const config::TrafficKey& key) : bytes(key) {}
    Secret(Secret&&) = delete;
    ~Secret() { explicit_bzero(bytes.data(), bytes.size()); }

    config::TrafficKey bytes;
  };

  std::array<uint8_t, 4> salt_{};
  std::unique_ptr<Secret> secret_;
  std::unique_ptr<GcmKey> key_;
  ByteView tables_;
};

}  // namespace nimbus::dataplane
