#include "cli/sign_in.h"

#include "api/hosted_keys.h"
#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::cli {
namespace {

// Empty if it is no JSON Web Token (RFC 7519).
std::string issuer_of(const std::string& token) {
  const std::vector<std::string> parts = split(trim(token), '.');
  const Json claims =
      Json::parse(parts.size() == 3 ? from_base64url(parts[1]).value_or("") : "", nullptr, false);
  return claims.is_object() && claims.value("iss", Json()).is_string() ? claims.value("iss", "")
                                                                       : "";
}

// The caller's own way of signing in is kept only if that is by the same issuer. Any other secret
// is for the management cluster alone.
void sign_in_by_oidc(const api::ControlPlaneStatus& status, kube::Credentials& credentials) {
  if (status.issuer_url.empty())
    fail("its Zone has no OIDC issuer to sign in with; ask the platform team");
  const kube::Credentials own = own_credentials();
  const auto names_issuer = [&](const std::string& word) {
    return word.ends_with(status.issuer_url);
  };
  if (issuer_of(own.token_file.empty() ? own.token : read_file(own.token_file)) ==
      status.issuer_url) {
    credentials.token = own.token;
    credentials.token_file = own.token_file;
  } else if (own.plugin && std::ranges::any_of(own.plugin->command, names_issuer)) {
    credentials.plugin = own.plugin;
  } else {
    credentials.plugin = oidc_login(status.issuer_url, status.client_id);
  }
}

}  // namespace

CommandLine add_hosted_command(CommandLine& parent, const std::string& name,
                               const std::string& help, kube::Name& cluster) {
  return add_cluster_command(parent, name, help)
      .option("CLUSTER", cluster.name, "A hosted Cluster")
      .required()
      .option("-n,--namespace", cluster.namespace_name, "Its tenant; the kubeconfig's by default");
}

api::Cluster find_hosted_cluster(const kube::Client& client, kube::Name id) {
  if (id.namespace_name.empty()) id.namespace_name = own_namespace();
  const auto found = client.get(api::Cluster::kind, id);
  if (!found) fail("there is no Cluster {}", id.text());
  api::Cluster cluster = api::Cluster::read(*found);
  if (!cluster.is_hosted())
    fail("Nimbus does not host {}; the platform team has its credentials", id.text());
  if (cluster.status.control_plane.authority.empty())
    fail("{} has no control plane yet; `kubectl describe cluster` says why", id.text());
  return cluster;
}

kube::Credentials credentials_for(const kube::Client& client, const api::Cluster& cluster,
                                  Door door) {
  const api::ControlPlaneStatus& status = cluster.status.control_plane;
  const IpAndPort address{
      status.public_address.value_or(status.address.value()),
      door == Door::archive ? api::Cluster::archive_port : api::Cluster::api_port};
  kube::Credentials credentials{.server = "https://" + address.text(),
                                .authority_pem = status.authority,
                                .proxy = status.public_address ? "" : status.proxy_url};
  const auto secret = ignoring(ErrorKind::forbidden, [&] {
    return client.get(kube::Secret::kind, api::HostedKeys::id_for(cluster));
  });
  if (!secret) {
    sign_in_by_oidc(status, credentials);
    return credentials;
  }
  // The tenant chooses the sources of its public address, and need not list the platform team.
  credentials.server = "https://" + IpAndPort{status.address.value(), address.port}.text();
  credentials.proxy = status.proxy_url;
  const api::HostedKeys keys = api::HostedKeys::from(kube::Secret::read(*secret).data);
  if (door == Door::archive) {
    credentials.token = keys.archive_token;
    return credentials;
  }
  const x509::Identity identity =
      x509::issue(keys.authority, {"nimbus:platform:" + own_name(client), "system:masters"},
                  api::valid_for(24h, WallClock::now()));
  credentials.certificate_pem = identity.certificate;
  credentials.key_pem = identity.key;
  return credentials;
}

kube::ExecPlugin oidc_login(const std::string& issuer_url, const std::string& client_id) {
  return {.command = {"kubectl", "oidc-login", "get-token", "--oidc-issuer-url=" + issuer_url,
                      "--oidc-client-id=" + client_id, "--oidc-extra-scope=email",
                      "--oidc-extra-scope=groups"},
          .api_version = "client.authentication.k8s.io/v1",
          .install_hint = "Install kubectl, and its plugin oidc-login (kubelogin)."};
}

}  // namespace nimbus::cli
