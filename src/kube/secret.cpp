#include "kube/secret.h"

#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::kube {
namespace {

Name token_name(const std::string& id) { return {"kube-system", "bootstrap-token-" + id}; }

}  // namespace

Secret Secret::read(const Field& object) {
  Secret secret{.meta = Meta::read(object)};
  for (const auto& [key, value] : object["data"].texts())
    secret.data[key] = from_base64(value).value_or("");
  return secret;
}

void write_secret(const Client& client, const Name& id, const SecretData& data) {
  client.apply(Secret::kind, id, {{"data", json_map(data, to_base64)}});
}

std::string BootstrapToken::issue(const Client& client) const {
  auto secret = client.get(Secret::kind, token_name(id));
  if (!secret)
    secret = client.create(Secret::kind, token_name(id),
                           {{"type", "bootstrap.kubernetes.io/token"},
                            {"stringData",
                             {{"token-id", id},
                              {"token-secret", random_word(16)},
                              {"expiration", timestamp(client.scheduler().wall_time() + lifetime)},
                              {"usage-bootstrap-authentication", "true"},
                              {"auth-extra-groups", group}}}});
  SecretData data = Secret::read(*secret).data;
  if (data["auth-extra-groups"] != group) fail("the bootstrap token {} is someone else's", id);
  return id + "." + data["token-secret"];
}

void BootstrapToken::revoke(const Client& client, const std::string& id) {
  client.remove(Secret::kind, {.id = token_name(id)});
}

}  // namespace nimbus::kube
