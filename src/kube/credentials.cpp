#include "kube/credentials.h"

#include <openssl/evp.h>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "base/yaml.h"

namespace nimbus::kube {
namespace {

// Kubeconfig files merge: the first to define a name wins.
class Kubeconfigs {
 public:
  explicit Kubeconfigs(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  std::string current_context() const {
    std::string name;
    for (const std::string& path : paths_)
      if (name.empty())
        read_yaml(path, read_file(path),
                  [&](const Field& root) { name = root["current-context"].text_or_empty(); });
    if (name.empty()) fail("{} has no current-context", join(paths_));
    return name;
  }

  // Calls `read` with the cluster, context or user of that name, and its file's directory.
  template <class Reader>
  void with(const std::string& kind, const std::string& name, Reader read) const {
    bool found = false;
    for (const std::string& path : paths_)
      read_yaml(path, read_file(path), [&](const Field& root) {
        for (const Field& item : root[kind + "s"].items())
          if (item["name"].text() == name && !std::exchange(found, true))
            read(item[kind], directory_of(path));
      });
    if (!found) fail("{} has no {} named '{}'", join(paths_), kind, name);
  }

 private:
  std::vector<std::string> paths_;
};

std::string from_base64(const Field& field) {
  std::string text = field.text();
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  std::vector<uint8_t> bytes(text.size());
  const int size = EVP_DecodeBlock(bytes.data(), reinterpret_cast<const uint8_t*>(text.data()),
                                   static_cast<int>(text.size()));
  if (size < 0) field.refuse("is not base64");
  return {bytes.begin(), bytes.begin() + std::max(0L, size - std::ranges::count(text, '='))};
}

std::string pem(const Field& parent, const std::string& key, const std::string& directory) {
  if (parent[key + "-data"]) return from_base64(parent[key + "-data"]);
  return parent[key] ? read_file(resolve_path(directory, parent[key].text())) : std::string();
}

Credentials from_kubeconfigs(const Kubeconfigs& files) {
  Credentials found;
  std::string cluster_name;
  std::string user_name;
  files.with("context", files.current_context(), [&](const Field& context, const std::string&) {
    cluster_name = context["cluster"].text();
    user_name = context["user"].text();
    found.default_namespace = context["namespace"].value_or(found.default_namespace);
  });
  files.with("cluster", cluster_name, [&](const Field& cluster, const std::string& directory) {
    found.server = cluster["server"].text();
    if (found.server.ends_with('/')) found.server.pop_back();
    found.authority_pem = pem(cluster, "certificate-authority", directory);
    found.skip_verification = cluster["insecure-skip-tls-verify"].value_or(false);
  });
  files.with("user", user_name, [&](const Field& user, const std::string& directory) {
    for (const char* plugin : {"exec", "auth-provider"})
      if (user[plugin])
        user[plugin].refuse("is not supported; use a token or a client certificate");
    found.certificate_pem = pem(user, "client-certificate", directory);
    found.key_pem = pem(user, "client-key", directory);
    found.token = user["token"].text_or_empty();
    if (user["tokenFile"]) found.token_file = resolve_path(directory, user["tokenFile"].text());
  });
  return found;
}

Credentials from_service_account(const std::string& host) {
  const std::string account = "/var/run/secrets/kubernetes.io/serviceaccount";
  const bool is_v6 = host.find(':') != std::string::npos;
  return {.server = fmt::format("https://{}:{}", is_v6 ? "[" + host + "]" : host,
                                environment("KUBERNETES_SERVICE_PORT").value_or("443")),
          .authority_pem = read_file(account + "/ca.crt"),
          .token_file = account + "/token"};
}

}  // namespace

Credentials find_credentials(const std::string& kubeconfig) {
  if (!kubeconfig.empty()) return from_kubeconfigs(Kubeconfigs({kubeconfig}));
  const auto listed = environment("KUBECONFIG");
  if (const auto host = environment("KUBERNETES_SERVICE_HOST"); host && !listed)
    return from_service_account(*host);
  const std::string candidates =
      listed.value_or(environment("HOME").value_or("") + "/.kube/config");
  auto paths = split(candidates, ':');
  std::erase_if(paths, [](const std::string& path) { return !file_exists(path); });
  if (paths.empty())
    fail("there is no kubeconfig at {}; set KUBECONFIG or pass --kubeconfig", candidates);
  return from_kubeconfigs(Kubeconfigs(paths));
}

}  // namespace nimbus::kube
