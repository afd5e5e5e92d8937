#include "attestation/credential.h"

#include <openssl/hmac.h>

#include <array>

#include "base/crypto.h"

namespace nimbus::attestation {
namespace {

// The KDFs count their blocks, and every key here fits in the first.
constexpr std::string_view first_block("\0\0\0\1", 4);

std::string hmac(std::string_view key, std::string_view message) {
  std::string mac(TPM2_SHA256_DIGEST_SIZE, '\0');
  HMAC(EVP_sha256(), data_of(key), int(key.size()), data_of(message), message.size(), data_of(mac),
       nullptr);
  return mac;
}

// KDFa, of Part 1, §11.4.10.2.
std::string derive(std::string_view seed, std::string_view label, std::string_view context,
                   size_t bits) {
  const std::string size{0, 0, char(bits >> 8), char(bits & 0xff)};
  return hmac(seed, fmt::format("{}{}{}{}{}", first_block, label, '\0', context, size))
      .substr(0, bits / 8);
}

std::string diffie_hellman(const Key& own, const Key& other) {
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(EVP_PKEY_CTX_new(own.get(), nullptr));
  std::string shared(32, '\0');
  size_t size = shared.size();
  if (EVP_PKEY_derive_init(context.get()) != 1 ||
      EVP_PKEY_derive_set_peer(context.get(), other.get()) != 1 ||
      EVP_PKEY_derive(context.get(), data_of(shared), &size) != 1)
    fail(ErrorKind::invalid, "cannot agree on a secret with the endorsement key");
  return shared;
}

std::string as_digest(std::string_view content) {
  return marshal(Tss2_MU_TPM2B_DIGEST_Marshal, holding<TPM2B_DIGEST>(content));
}

}  // namespace

// A key's name is the id of SHA-256, and the digest of its public area. The seed is from KDFe.
CredentialCipher::CredentialCipher(const Key& own, const TPMS_ECC_POINT& ephemeral,
                                   const TPMS_ECC_POINT& endorsement,
                                   std::string_view attestation_key)
    : name_(std::string{0, TPM2_ALG_SHA256} + sha256(attestation_key.substr(sizeof(uint16_t)))) {
  const bool is_the_sender = content_of(point_of(own).x) == content_of(ephemeral.x);
  const std::string shared = diffie_hellman(own, key_at(is_the_sender ? endorsement : ephemeral));
  seed_ = sha256(fmt::format("{}{}IDENTITY{}{}{}", first_block, shared, '\0',
                             content_of(ephemeral.x), content_of(endorsement.x)));
}

std::string CredentialCipher::crypt(std::string_view bytes, bool encrypts) const {
  const std::string key = derive(seed_, "STORAGE", name_, 128);
  const std::array<uint8_t, 16> zero_iv{};
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> context(EVP_CIPHER_CTX_new());
  std::string result(bytes.size(), '\0');
  int size = 0;
  if (EVP_CipherInit(context.get(), EVP_aes_128_cfb128(), data_of(key), zero_iv.data(),
                     encrypts ? 1 : 0) != 1 ||
      EVP_CipherUpdate(context.get(), data_of(result), &size, data_of(bytes), int(bytes.size())) !=
          1)
    fail("OpenSSL has no AES-CFB");
  return result;
}

std::string CredentialCipher::mac_of(const std::string& encrypted) const {
  return hmac(derive(seed_, "INTEGRITY", "", 256), encrypted + name_);
}

Credential make_credential(std::string_view endorsement_key, std::string_view attestation_key,
                           std::string_view secret) {
  public_point(attestation_key, attestation_key_template());
  const Key ephemeral = new_key();
  const CredentialCipher cipher(ephemeral, point_of(ephemeral),
                                public_point(endorsement_key, endorsement_key_template()),
                                attestation_key);
  const std::string encrypted = cipher.crypt(as_digest(secret), true);
  return {as_digest(cipher.mac_of(encrypted)) + encrypted,
          marshal(Tss2_MU_TPMS_ECC_POINT_Marshal, point_of(ephemeral))};
}

}  // namespace nimbus::attestation
