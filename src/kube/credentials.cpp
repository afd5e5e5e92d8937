#include "kube/credentials.h"

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "base/yaml.h"

namespace nimbus::kube {
namespace {

struct Kubeconfig {
  std::string name;
  std::string text;
  std::string directory;  // Empty if it may name no file.

  std::string path_in(const Field& field) const {
    if (directory.empty()) field.refuse("may not name a file; embed what that holds");
    return resolve_path(directory, field.text());
  }

  std::string pem(const Field& parent, const std::string& key) const {
    const Field embedded = parent[key + "-data"];
    if (!embedded) return parent[key] ? read_file(path_in(parent[key])) : std::string();
    auto decoded = from_base64(embedded.text());
    if (!decoded) embedded.refuse("is not base64");
    return std::move(*decoded);
  }
};

// Kubeconfigs merge: the first to define a name wins.
class Kubeconfigs {
 public:
  explicit Kubeconfigs(Kubeconfig only) : names_{only.name}, all_{std::move(only)} {}
  explicit Kubeconfigs(const std::vector<std::string>& paths) : names_(paths) {
    for (const std::string& path : paths)
      all_.push_back({path, read_file(path), directory_of(path)});
  }

  std::string current_context() const {
    std::string name;
    for (const Kubeconfig& one : all_)
      if (name.empty())
        read_yaml(one.name, one.text,
                  [&](const Field& root) { name = root["current-context"].text_or_empty(); });
    if (name.empty()) fail("{} has no current-context", join(names_));
    return name;
  }

  // Calls `read` with the cluster, context or user of that name, and where it was found.
  template <class Reader>
  void with(const std::string& kind, const std::string& name, Reader read) const {
    bool found = false;
    for (const Kubeconfig& one : all_)
      read_yaml(one.name, one.text, [&](const Field& root) {
        for (const Field& item : root[kind + "s"].items())
          if (item["name"].text() == name && !std::exchange(found, true)) read(item[kind], one);
      });
    if (!found) fail("{} has no {} named '{}'", join(names_), kind, name);
  }

 private:
  std::vector<std::string> names_;
  std::vector<Kubeconfig> all_;
};

ExecPlugin read_plugin(const Field& exec, const Kubeconfig& file) {
  if (file.directory.empty())
    exec.refuse("may not name a program here; use a token or a client certificate");
  // A path is taken from the kubeconfig's directory, and a bare name from PATH.
  const bool is_a_path = exec["command"].text().find('/') != std::string::npos;
  ExecPlugin plugin{.command = {is_a_path ? file.path_in(exec["command"]) : exec["command"].text()},
                    .api_version = exec["apiVersion"].text(),
                    .install_hint = exec["installHint"].text_or_empty(),
                    .may_prompt = exec["interactiveMode"].text_or_empty() != "Never",
                    .wants_cluster = exec["provideClusterInfo"].value_or(false)};
  for (const Field& argument : exec["args"].items()) plugin.command.push_back(argument.text());
  for (const Field& variable : exec["env"].items())
    plugin.variables.push_back(variable["name"].text() + "=" + variable["value"].text_or_empty());
  return plugin;
}

Credentials from_kubeconfigs(const Kubeconfigs& files) {
  Credentials found;
  std::string cluster_name;
  std::string user_name;
  files.with("context", files.current_context(), [&](const Field& context, const Kubeconfig&) {
    cluster_name = context["cluster"].text();
    user_name = context["user"].text();
    found.default_namespace = context["namespace"].value_or(found.default_namespace);
  });
  files.with("cluster", cluster_name, [&](const Field& cluster, const Kubeconfig& file) {
    found.server = cluster["server"].text();
    if (found.server.ends_with('/')) found.server.pop_back();
    found.authority_pem = file.pem(cluster, "certificate-authority");
    found.skip_verification = cluster["insecure-skip-tls-verify"].value_or(false);
    found.server_name = cluster["tls-server-name"].text_or_empty();
    found.proxy = cluster["proxy-url"].text_or_empty();
    // kubectl has the proxy look names up, which curl does only for this scheme.
    if (found.proxy.starts_with("socks5://")) found.proxy.insert(found.proxy.find(':'), "h");
  });
  files.with("user", user_name, [&](const Field& user, const Kubeconfig& file) {
    if (user["auth-provider"]) user["auth-provider"].refuse("is not supported; use exec");
    if (user["exec"]) found.plugin = read_plugin(user["exec"], file);
    found.certificate_pem = file.pem(user, "client-certificate");
    found.key_pem = file.pem(user, "client-key");
    found.token = user["token"].text_or_empty();
    if (user["tokenFile"]) found.token_file = file.path_in(user["tokenFile"]);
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

void put_text(Json& object, const char* key, const std::string& value) {
  if (!value.empty()) object[key] = value;
}

Json cluster_entry(const Credentials& credentials) {
  Json cluster{{"server", credentials.server}};
  put_text(cluster, "certificate-authority-data", to_base64(credentials.authority_pem));
  put_text(cluster, "tls-server-name", credentials.server_name);
  std::string proxy = credentials.proxy;
  if (proxy.starts_with("socks5h://")) proxy.erase(proxy.find(':') - 1, 1);
  put_text(cluster, "proxy-url", proxy);
  if (credentials.skip_verification) cluster["insecure-skip-tls-verify"] = true;
  return cluster;
}

Json exec_entry(const ExecPlugin& plugin) {
  const auto variable = [](const std::string& text) {
    const size_t equals = text.find('=');
    return Json{{"name", text.substr(0, equals)}, {"value", text.substr(equals + 1)}};
  };
  return {{"apiVersion", plugin.api_version},
          {"command", plugin.command.front()},
          {"args", std::vector(plugin.command.begin() + 1, plugin.command.end())},
          {"env", json_list(plugin.variables, variable)},
          {"installHint", plugin.install_hint},
          {"interactiveMode", plugin.may_prompt ? "IfAvailable" : "Never"},
          {"provideClusterInfo", plugin.wants_cluster}};
}

Json user_entry(const Credentials& credentials) {
  Json user = Json::object();
  put_text(user, "token", credentials.token);
  put_text(user, "tokenFile", credentials.token_file);
  put_text(user, "client-certificate-data", to_base64(credentials.certificate_pem));
  put_text(user, "client-key-data", to_base64(credentials.key_pem));
  if (credentials.plugin) user["exec"] = exec_entry(*credentials.plugin);
  return user;
}

}  // namespace

Credentials find_credentials(const std::string& kubeconfig) {
  if (!kubeconfig.empty()) return from_kubeconfigs(Kubeconfigs(std::vector{kubeconfig}));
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

Credentials parse_kubeconfig(const std::string& name, const std::string& text) {
  return from_kubeconfigs(Kubeconfigs(Kubeconfig{name, text}));
}

std::string write_kubeconfig(const std::vector<Context>& contexts) {
  Json file{{"apiVersion", "v1"}, {"kind", "Config"}, {"current-context", contexts.front().name}};
  for (const auto& [name, credentials] : contexts) {
    const Json context{
        {"cluster", name}, {"user", name}, {"namespace", credentials.default_namespace}};
    file["clusters"].push_back({{"name", name}, {"cluster", cluster_entry(credentials)}});
    file["users"].push_back({{"name", name}, {"user", user_entry(credentials)}});
    file["contexts"].push_back({{"name", name}, {"context", context}});
  }
  return serialise(file) + "\n";
}

}  // namespace nimbus::kube
