#include "dataplane/esp/gcm.h"

#ifdef __x86_64__
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

namespace nimbus::dataplane {
namespace {

// Only its table of functions is used, so all threads can share it. Null if the processor is too
// old.
IMB_MGR* library() {
  static IMB_MGR* const only = [] {
    IMB_MGR* manager = alloc_mb_mgr(0);
    IMB_ARCH chosen = IMB_ARCH_NONE;
    if (manager != nullptr) init_mb_mgr_auto(manager, &chosen);
    return chosen >= IMB_ARCH_SSE ? manager : nullptr;
  }();
  return only;
}

class IpsecMbKey final : public GcmKey {
 public:
  explicit IpsecMbKey(ByteView key) { library_.gcm256_pre(key.data(), &tables_); }
  IpsecMbKey(IpsecMbKey&&) = delete;
  ~IpsecMbKey() override { OPENSSL_cleanse(&tables_, sizeof tables_); }

  bool seal(const Nonce& nonce, ByteView associated, std::span<uint8_t> text) override {
    run(library_.gcm256_enc, nonce, associated, text, text.last(tag_size).data());
    return true;
  }

  bool open(const Nonce& nonce, ByteView associated, std::span<uint8_t> text) override {
    std::array<uint8_t, tag_size> tag{};
    run(library_.gcm256_dec, nonce, associated, text, tag.data());
    return CRYPTO_memcmp(tag.data(), text.last(tag_size).data(), tag_size) == 0;
  }

  ByteView tables() const override {
    constexpr uint64_t wide = IMB_FEATURE_VAES | IMB_FEATURE_AVX512F;
    const bool is_wide = (library_.features & wide) == wide;
    return {tables_.expanded_keys, is_wide ? sizeof tables_ : sizeof tables_ / 2};
  }

 private:
  void run(aes_gcm_enc_dec_t pass, const Nonce& nonce, ByteView associated, std::span<uint8_t> text,
           uint8_t* tag) const {
    gcm_context_data scratch;
    pass(&tables_, &scratch, text.data(), text.data(), text.size() - tag_size, nonce.data(),
         associated.data(), associated.size(), tag, tag_size);
  }

  const IMB_MGR& library_ = *library();
  alignas(64) gcm_key_data tables_{};
};

}  // namespace

std::unique_ptr<GcmKey> GcmKey::of_ipsec_mb(ByteView key) {
  return library() != nullptr ? std::make_unique<IpsecMbKey>(key) : nullptr;
}

}  // namespace nimbus::dataplane
#else
std::unique_ptr<nimbus::dataplane::GcmKey> nimbus::dataplane::GcmKey::of_ipsec_mb(ByteView) {
  return nullptr;
}
#endif
