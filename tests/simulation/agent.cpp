#include "agent.h"

#include <openssl/ecdsa.h>

#include "attestation/credential.h"
#include "attestation/quote.h"
#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::simulation {
namespace {

using namespace attestation;

std::string public_area(const Key& key, TPM2B_PUBLIC of_template) {
  of_template.publicArea.unique.ecc = point_of(key);
  return marshal(Tss2_MU_TPM2B_PUBLIC_Marshal, of_template);
}

std::string signature_of(const std::string& message, const Key& key) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string der(80, '\0');
  size_t size = der.size();
  EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get());
  EVP_DigestSign(context.get(), data_of(der), &size, data_of(message), message.size());
  const uint8_t* start = data_of(der);
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(d2i_ECDSA_SIG(nullptr, &start, long(size)));
  TPMT_SIGNATURE signature{TPM2_ALG_ECDSA, {.ecdsa = {TPM2_ALG_SHA256, {32}, {32}}}};
  BN_bn2binpad(ECDSA_SIG_get0_r(pair.get()), signature.signature.ecdsa.signatureR.buffer, 32);
  BN_bn2binpad(ECDSA_SIG_get0_s(pair.get()), signature.signature.ecdsa.signatureS.buffer, 32);
  return marshal(Tss2_MU_TPMT_SIGNATURE_Marshal, signature);
}

}  // namespace

// The blob has a MAC and then the secret, each after two bytes of size.
std::string Agent::activate(const api::AgentRequest& request) const {
  const auto ephemeral =
      unmarshal(Tss2_MU_TPMS_ECC_POINT_Unmarshal, from_base64(request.seed).value(), "the seed");
  const CredentialCipher cipher(endorsement_, ephemeral, point_of(endorsement_),
                                public_area(attestation_, attestation_key_template()));
  return cipher.crypt(from_base64(request.credential).value().substr(34), false).substr(2);
}

api::Evidence Agent::sign(const api::HostReport& report, const std::string& nonce) const {
  const EventLog log{{{pcr::firmware, EventType::platform_firmware_blob, sha256("firmware")}}};
  const std::string text = serialise(report.to_json());
  const TPMS_ATTEST attest{
      .magic = TPM2_GENERATED_VALUE,
      .type = TPM2_ST_ATTEST_QUOTE,
      .extraData = holding<TPM2B_DATA>(sha256(nonce + text)),
      .attested = {.quote = {quoted_selection(), holding<TPM2B_DIGEST>(quoted_digest(log))}}};
  const std::string quote = marshal(Tss2_MU_TPMS_ATTEST_Marshal, attest);
  return {nonce, text, to_base64(quote), to_base64(signature_of(quote, attestation_)),
          to_base64(log.encode())};
}

api::AgentReply Agent::answer(const api::AgentRequest& request) const {
  using Task = api::AgentRequest::Task;
  if (request.task == Task::identify)
    return {.nonce = request.nonce,
            .endorsement_key = to_base64(public_area(endorsement_, endorsement_key_template())),
            .attestation_key = to_base64(public_area(attestation_, attestation_key_template()))};
  if (request.task == Task::activate) return {.nonce = request.nonce, .secret = activate(request)};
  api::HostReport report{.parts = {{"drive 2", "1 TB"}}, .drives = {{"0000:01:00.0", "2"}}};
  if (request.task == Task::erase) report.erasures["0000:01:00.0"] = {"2", "NVMeSanitize"};
  return {.nonce = request.nonce, .evidence = sign(report, request.nonce)};
}

}  // namespace nimbus::simulation
