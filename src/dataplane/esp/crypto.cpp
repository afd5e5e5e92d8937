#include "dataplane/esp/crypto.h"

#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <memory>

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

}  // namespace nimbus::dataplane
