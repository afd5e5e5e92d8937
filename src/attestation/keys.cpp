#include "attestation/keys.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>

#include <array>

#include "base/crypto.h"

namespace nimbus::attestation {
namespace {

constexpr size_t coordinate_size = 32;
constexpr TPMA_OBJECT confined_to_tpm = TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT |
                                        TPMA_OBJECT_SENSITIVEDATAORIGIN | TPMA_OBJECT_RESTRICTED;

TPM2B_PUBLIC p256_template(TPMA_OBJECT attributes) {
  TPM2B_PUBLIC key{.publicArea = {.type = TPM2_ALG_ECC,
                                  .nameAlg = TPM2_ALG_SHA256,
                                  .objectAttributes = confined_to_tpm | attributes}};
  key.publicArea.parameters.eccDetail = {.symmetric = {.algorithm = TPM2_ALG_NULL},
                                         .scheme = {.scheme = TPM2_ALG_NULL},
                                         .curveID = TPM2_ECC_NIST_P256,
                                         .kdf = {.scheme = TPM2_ALG_NULL}};
  key.publicArea.unique.ecc = {{coordinate_size}, {coordinate_size}};
  return key;
}

// The digest of the policy "PolicySecret of the endorsement hierarchy" (TPM 2.0 Part 3, §23.4).
std::string endorsement_policy() {
  constexpr std::string_view command_and_hierarchy("\0\0\x01\x51\x40\0\0\x0b", 8);
  return sha256(
      Sha256().add(std::string(TPM2_SHA256_DIGEST_SIZE, '\0')).add(command_and_hierarchy).bytes());
}

std::string padded(const TPM2B_ECC_PARAMETER& coordinate) {
  return std::string(coordinate_size - std::min<size_t>(coordinate.size, coordinate_size), '\0') +
         content_of(coordinate);
}

}  // namespace

TPM2B_PUBLIC endorsement_key_template() {
  TPM2B_PUBLIC key = p256_template(TPMA_OBJECT_ADMINWITHPOLICY | TPMA_OBJECT_DECRYPT);
  key.publicArea.authPolicy = holding<TPM2B_DIGEST>(endorsement_policy());
  key.publicArea.parameters.eccDetail.symmetric = {
      TPM2_ALG_AES, {.aes = 128}, {.aes = TPM2_ALG_CFB}};
  return key;
}

// Without NODA, a few losses of power would count as wrong passwords and lock it.
TPM2B_PUBLIC attestation_key_template() {
  TPM2B_PUBLIC key =
      p256_template(TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA | TPMA_OBJECT_SIGN_ENCRYPT);
  key.publicArea.parameters.eccDetail.scheme = {TPM2_ALG_ECDSA, {.ecdsa = {TPM2_ALG_SHA256}}};
  return key;
}

TPMS_ECC_POINT public_point(std::string_view key, const TPM2B_PUBLIC& of_template) {
  const TPMT_PUBLIC given = unmarshal(Tss2_MU_TPM2B_PUBLIC_Unmarshal, key, "a key").publicArea;
  TPM2B_PUBLIC expected = of_template;
  if (given.type == TPM2_ALG_ECC) expected.publicArea.unique = given.unique;
  if (marshal(Tss2_MU_TPM2B_PUBLIC_Marshal, expected) != key)
    fail(ErrorKind::invalid, "a key is not of the kind that a TPM keeps to itself");
  return given.unique.ecc;
}

Key key_at(const TPMS_ECC_POINT& point) {
  std::string uncompressed = "\4" + padded(point.x) + padded(point.y);
  std::string curve = "P-256";
  std::array parameters{
      OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve.data(), 0),
      OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, uncompressed.data(),
                                        uncompressed.size()),
      OSSL_PARAM_construct_end()};
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr));
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) != 1 ||
      EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.data()) != 1)
    fail(ErrorKind::invalid, "a key is not on its curve");
  return Key(key);
}

TPMS_ECC_POINT point_of(const Key& key) {
  std::string uncompressed(1 + 2 * coordinate_size, '\0');
  if (EVP_PKEY_get_octet_string_param(key.get(), OSSL_PKEY_PARAM_PUB_KEY, data_of(uncompressed),
                                      uncompressed.size(), nullptr) != 1)
    fail("cannot read a public key");
  return {holding<TPM2B_ECC_PARAMETER>(uncompressed.substr(1, coordinate_size)),
          holding<TPM2B_ECC_PARAMETER>(uncompressed.substr(1 + coordinate_size))};
}

Key new_key() { return Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")); }

}  // namespace nimbus::attestation
