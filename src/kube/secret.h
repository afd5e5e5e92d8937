// Secrets, and the bootstrap tokens that are kept in them.
#pragma once

#include "base/text.h"
#include "kube/client.h"

namespace nimbus::kube {

using SecretData = std::map<std::string, std::string>;

struct Secret {
  static constexpr Kind kind{"v1", "Secret", "secrets"};

  Meta meta;
  SecretData data;

  static Secret read(const Field& object);
  std::string value(const std::string& key) const { return value_in(data, key); }
};

void write_secret(const Client& client, const Name& id, const SecretData& data);

struct BootstrapToken {
  std::string id;  // Six lower-case letters or digits.
  std::string group;
  Duration lifetime{};

  // Returns "ID.SECRET", the same each time until it is revoked.
  std::string issue(const Client& client) const;
  static void revoke(const Client& client, const std::string& id);
};

}  // namespace nimbus::kube
