#include "attestation/quote.h"

#include <openssl/ecdsa.h>

#include "attestation/keys.h"
#include "base/crypto.h"

namespace nimbus::attestation {
namespace {

// OpenSSL takes a signature in DER.
std::string as_der(const TPMS_SIGNATURE_ECDSA& signature) {
  const auto number = [](const TPM2B_ECC_PARAMETER& one) {
    return BN_bin2bn(one.buffer, one.size, nullptr);
  };
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), number(signature.signatureR), number(signature.signatureS));
  std::string der(size_t(i2d_ECDSA_SIG(pair.get(), nullptr)), '\0');
  uint8_t* start = data_of(der);
  i2d_ECDSA_SIG(pair.get(), &start);
  return der;
}

bool is_signed_by(const Quote& quote, const Key& key) {
  const auto signature =
      unmarshal(Tss2_MU_TPMT_SIGNATURE_Unmarshal, quote.signature, "the signature");
  if (signature.sigAlg != TPM2_ALG_ECDSA) return false;
  const std::string der = as_der(signature.signature.ecdsa);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  return EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
         EVP_DigestVerify(context.get(), data_of(der), der.size(), data_of(quote.attest),
                          quote.attest.size()) == 1;
}

}  // namespace

TPML_PCR_SELECTION quoted_selection() {
  TPML_PCR_SELECTION selection{.count = 1,
                               .pcrSelections = {{.hash = TPM2_ALG_SHA256, .sizeofSelect = 3}}};
  for (const uint32_t pcr : quoted_pcrs)
    selection.pcrSelections[0].pcrSelect[pcr / 8] |= static_cast<uint8_t>(1U << (pcr % 8));
  return selection;
}

std::string quoted_digest(const EventLog& log) {
  Sha256 digest;
  for (const uint32_t pcr : quoted_pcrs) digest.add(log.replay(pcr));
  return digest.bytes();
}

void verify(const Quote& quote, std::string_view attestation_key, std::string_view challenge,
            const EventLog& log) {
  if (!is_signed_by(quote, key_at(public_point(attestation_key, attestation_key_template()))))
    fail(ErrorKind::invalid, "the quote is not signed by the TPM that was enrolled");
  const auto attest = unmarshal(Tss2_MU_TPMS_ATTEST_Unmarshal, quote.attest, "the quote");
  // The key signs other data too, but none that begins with this magic number.
  if (attest.magic != TPM2_GENERATED_VALUE || attest.type != TPM2_ST_ATTEST_QUOTE)
    fail(ErrorKind::invalid, "what the TPM has signed is not a quote");
  if (content_of(attest.extraData) != challenge)
    fail(ErrorKind::invalid, "the quote was made for another challenge or report");
  const TPMS_QUOTE_INFO& quoted = attest.attested.quote;
  if (marshal(Tss2_MU_TPML_PCR_SELECTION_Marshal, quoted.pcrSelect) !=
      marshal(Tss2_MU_TPML_PCR_SELECTION_Marshal, quoted_selection()))
    fail(ErrorKind::invalid, "the quote is of other PCRs than were asked for");
  if (content_of(quoted.pcrDigest) != quoted_digest(log))
    fail(ErrorKind::invalid, "the event log is not what the TPM has measured");
}

}  // namespace nimbus::attestation
