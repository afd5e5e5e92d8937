#include "api/hosted_keys.h"

#include "base/crypto.h"

namespace nimbus::api {
namespace {

constexpr Duration authority_lifetime = std::chrono::days(3650);

template <class Keys>
auto entries_of(Keys& keys) {
  return std::array{std::pair("ca.crt", &keys.authority.certificate),
                    std::pair("ca.key", &keys.authority.key),
                    std::pair("etcd-ca.crt", &keys.etcd_authority.certificate),
                    std::pair("etcd-ca.key", &keys.etcd_authority.key),
                    std::pair("front-proxy-ca.crt", &keys.front_proxy_authority.certificate),
                    std::pair("front-proxy-ca.key", &keys.front_proxy_authority.key),
                    std::pair("service-accounts.key", &keys.service_account_key),
                    std::pair("encryption.key", &keys.encryption_key),
                    std::pair("archive.token", &keys.archive_token)};
}

}  // namespace

HostedKeys HostedKeys::make(WallTime now) {
  const x509::Validity validity = valid_for(authority_lifetime, now);
  return {x509::new_authority("kubernetes", validity),  x509::new_authority("etcd", validity),
          x509::new_authority("front-proxy", validity), x509::new_key(),
          to_base64(sha256(random_word(64))),           random_word(40)};
}

HostedKeys HostedKeys::from(const kube::SecretData& data) {
  HostedKeys keys;
  for (const auto& [name, value] : entries_of(keys)) {
    *value = value_in(data, name);
    if (value->empty()) fail("the Secret with its keys has no {}", name);
  }
  return keys;
}

kube::SecretData HostedKeys::data() const {
  kube::SecretData data;
  for (const auto& [name, value] : entries_of(*this)) data[name] = *value;
  return data;
}

}  // namespace nimbus::api
