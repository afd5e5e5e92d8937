#include "dataplane/esp/crypto.h"

#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

namespace nimbus::dataplane {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using KeyContext = std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)>;

void require(bool succeeded, std::string_view action) {
  if (!succeeded) fail("OpenSSL cannot {}", action);
}

int size_of(ByteView bytes) { return static_cast<int>(bytes.size()); }

Key load(const Secret& private_key) {
  Key key(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, private_key.data(),
                                       private_key.size()),
          EVP_PKEY_free);
  require(key != nullptr, "load a key");
  return key;
}

}  // namespace

Secret random_secret() {
  Secret secret{};
  require(RAND_priv_bytes(secret.data(), size_of(secret)) == 1, "make random bytes");
  return secret;
}

uint64_t random_number() { return std::bit_cast<std::array<uint64_t, 4>>(random_secret())[0]; }

Secret sha256(ByteView bytes) {
  Secret digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  return digest;
}

config::PublicKey public_key_of(const Secret& private_key) {
  config::PublicKey key;
  size_t size = sizeof key;
  require(EVP_PKEY_get_raw_public_key(load(private_key).get(), key.bytes.data(), &size) == 1,
          "make a public key");
  return key;
}

std::optional<Secret> agree(const Secret& private_key, const config::PublicKey& peer) {
  const Key theirs(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, peer.bytes.data(), sizeof peer),
      EVP_PKEY_free);
  const KeyContext context(EVP_PKEY_CTX_new(load(private_key).get(), nullptr), EVP_PKEY_CTX_free);
  Secret shared{};
  size_t size = shared.size();
  const bool agreed = theirs && context && EVP_PKEY_derive_init(context.get()) == 1 &&
                      EVP_PKEY_derive_set_peer(context.get(), theirs.get()) == 1 &&
                      EVP_PKEY_derive(context.get(), shared.data(), &size) == 1;
  return agreed ? std::optional(shared) : std::nullopt;
}

config::TrafficKey derive(const Secret& shared, ByteView context) {
  const KeyContext hkdf(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr), EVP_PKEY_CTX_free);
  config::TrafficKey key{};
  size_t size = key.size();
  require(hkdf && EVP_PKEY_derive_init(hkdf.get()) == 1 &&
              EVP_PKEY_CTX_set_hkdf_md(hkdf.get(), EVP_sha256()) == 1 &&
              EVP_PKEY_CTX_set1_hkdf_key(hkdf.get(), shared.data(), size_of(shared)) == 1 &&
              EVP_PKEY_CTX_add1_hkdf_info(hkdf.get(), context.data(), size_of(context)) == 1 &&
              EVP_PKEY_derive(hkdf.get(), key.data(), &size) == 1,
          "derive a key");
  return key;
}

void Gcm::Free::operator()(evp_cipher_ctx_st* context) const { EVP_CIPHER_CTX_free(context); }

Gcm::Gcm(const config::TrafficKey& key) : context_(EVP_CIPHER_CTX_new()) {
  require(context_ && EVP_EncryptInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, key.data(),
                                         nullptr) == 1,
          "set up AES-GCM");
  std::ranges::copy(std::span(key).last(4), nonce_.begin());
}

bool Gcm::run(bool encrypts, Be64 iv, ByteView associated, std::span<uint8_t> text) {
  std::memcpy(&nonce_[4], &iv, sizeof iv);
  int size = 0;
  return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, nonce_.data(),
                           encrypts ? 1 : 0) == 1 &&
         EVP_CipherUpdate(context_.get(), nullptr, &size, associated.data(), size_of(associated)) ==
             1 &&
         EVP_CipherUpdate(context_.get(), text.data(), &size, text.data(),
                          size_of(text.first(text.size() - tag_size))) == 1;
}

bool Gcm::seal(Be64 iv, ByteView associated, std::span<uint8_t> text) {
  uint8_t* tag = text.last(tag_size).data();
  int size = 0;
  return run(true, iv, associated, text) && EVP_CipherFinal_ex(context_.get(), tag, &size) == 1 &&
         EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, tag_size, tag) == 1;
}

bool Gcm::open(Be64 iv, ByteView associated, std::span<uint8_t> text) {
  uint8_t* tag = text.last(tag_size).data();
  int size = 0;
  if (!run(false, iv, associated, text)) return false;
  if (EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, tag_size, tag) == 1 &&
      EVP_CipherFinal_ex(context_.get(), tag, &size) == 1)
    return true;
  run(false, iv, associated, text);  // Counter mode undoes itself.
  return false;
}

}  // namespace nimbus::dataplane
