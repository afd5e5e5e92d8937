#include "attestation/tpm.h"

#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>

namespace nimbus::attestation {
namespace {

constexpr ESYS_TR no_session = ESYS_TR_NONE;
constexpr ESYS_TR empty_password = ESYS_TR_PASSWORD;

void require(TSS2_RC code, const char* action) {
  if (code != TSS2_RC_SUCCESS) fail("cannot {}: {}", action, Tss2_RC_Decode(code));
}

template <class T>
T adopt(T* allocated) {
  return *Owned<T, Esys_Free>(allocated);
}

}  // namespace

// A TPM has room for only three keys, so each is unloaded after its use.
class Tpm::Handle {
 public:
  Handle(ESYS_CONTEXT* context, ESYS_TR handle) : context_(context), handle_(handle) {}
  Handle(Handle&& other) noexcept
      : context_(other.context_), handle_(std::exchange(other.handle_, ESYS_TR_NONE)) {}
  ~Handle() {
    if (handle_ != ESYS_TR_NONE) Esys_FlushContext(context_, handle_);
  }

  ESYS_TR get() const { return handle_; }

 private:
  ESYS_CONTEXT* context_;
  ESYS_TR handle_;
};

Tpm::Tpm(const std::string& tcti) {
  TSS2_TCTI_CONTEXT* link = nullptr;
  if (Tss2_TctiLdr_Initialize(tcti.c_str(), &link) != TSS2_RC_SUCCESS)
    fail("there is no TPM at {}; turn it on in the firmware's setup", tcti);
  tcti_.reset(link, [](TSS2_TCTI_CONTEXT* one) { Tss2_TctiLdr_Finalize(&one); });
  ESYS_CONTEXT* context = nullptr;
  require(Esys_Initialize(&context, link, nullptr), "open the TPM");
  context_.reset(context, [](ESYS_CONTEXT* one) { Esys_Finalize(&one); });
}

Tpm::Handle Tpm::create_key(const TPM2B_PUBLIC& of_template, std::string* public_key) {
  const TPM2B_SENSITIVE_CREATE no_secret{};
  const TPML_PCR_SELECTION no_pcrs{};
  ESYS_TR key = ESYS_TR_NONE;
  TPM2B_PUBLIC* created = nullptr;
  require(Esys_CreatePrimary(context_.get(), ESYS_TR_RH_ENDORSEMENT, empty_password, no_session,
                             no_session, &no_secret, &of_template, nullptr, &no_pcrs, &key,
                             &created, nullptr, nullptr, nullptr),
          "make a key in the TPM's endorsement hierarchy");
  const std::string bytes = marshal(Tss2_MU_TPM2B_PUBLIC_Marshal, adopt(created));
  if (public_key != nullptr) *public_key = bytes;
  return {context_.get(), key};
}

std::string Tpm::endorsement_key() {
  std::string key;
  create_key(endorsement_key_template(), &key);
  return key;
}

std::string Tpm::attestation_key() {
  std::string key;
  create_key(attestation_key_template(), &key);
  return key;
}

Tpm::Handle Tpm::authorise_endorsement_key() {
  const TPMT_SYM_DEF unencrypted{.algorithm = TPM2_ALG_NULL};
  ESYS_TR started = ESYS_TR_NONE;
  require(Esys_StartAuthSession(context_.get(), ESYS_TR_NONE, ESYS_TR_NONE, no_session, no_session,
                                no_session, nullptr, TPM2_SE_POLICY, &unencrypted, TPM2_ALG_SHA256,
                                &started),
          "start a session with the TPM");
  Handle session(context_.get(), started);
  require(Esys_PolicySecret(context_.get(), ESYS_TR_RH_ENDORSEMENT, started, empty_password,
                            no_session, no_session, nullptr, nullptr, nullptr, 0, nullptr, nullptr),
          "use the TPM's endorsement key");
  return session;
}

std::string Tpm::activate(const Credential& credential) {
  const Handle endorsement = create_key(endorsement_key_template());
  const Handle attestation = create_key(attestation_key_template());
  const auto blob = holding<TPM2B_ID_OBJECT>(credential.blob);
  const auto seed = holding<TPM2B_ENCRYPTED_SECRET>(credential.seed);
  TPM2B_DIGEST* secret = nullptr;
  require(
      Esys_ActivateCredential(context_.get(), attestation.get(), endorsement.get(), empty_password,
                              authorise_endorsement_key().get(), no_session, &blob, &seed, &secret),
      "activate the credential");
  return content_of(adopt(secret));
}

Quote Tpm::quote(std::string_view challenge) {
  const auto extra_data = holding<TPM2B_DATA>(challenge);
  const TPMT_SIG_SCHEME of_the_key{.scheme = TPM2_ALG_NULL};
  const TPML_PCR_SELECTION pcrs = quoted_selection();
  TPM2B_ATTEST* attest = nullptr;
  TPMT_SIGNATURE* signature = nullptr;
  require(Esys_Quote(context_.get(), create_key(attestation_key_template()).get(), empty_password,
                     no_session, no_session, &extra_data, &of_the_key, &pcrs, &attest, &signature),
          "get a quote from the TPM");
  return {content_of(adopt(attest)), marshal(Tss2_MU_TPMT_SIGNATURE_Marshal, adopt(signature))};
}

void Tpm::extend(const Event& event) {
  TPML_DIGEST_VALUES digests{.count = 1, .digests = {{.hashAlg = TPM2_ALG_SHA256}}};
  std::ranges::copy(event.digest.substr(0, TPM2_SHA256_DIGEST_SIZE),
                    digests.digests[0].digest.sha256);
  require(Esys_PCR_Extend(context_.get(), ESYS_TR_PCR0 + event.pcr, empty_password, no_session,
                          no_session, &digests),
          "extend a PCR");
}

void Tpm::clear() {
  require(Esys_Clear(context_.get(), ESYS_TR_RH_LOCKOUT, empty_password, no_session, no_session),
          "clear the TPM; do so in the firmware's setup");
}

}  // namespace nimbus::attestation
