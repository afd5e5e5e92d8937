// What the commands that reach a cluster share.
#include "api/bmc_secrets.h"
#include "api/group.h"
#include "base/json.h"
#include "cli/commands.h"
#include "kube/secret.h"

namespace nimbus::cli {
namespace {

std::string kubeconfig;

}  // namespace

CommandLine add_cluster_command(CommandLine& parent, const std::string& name,
                                const std::string& help) {
  return parent.subcommand(name, help)
      .option("--kubeconfig", kubeconfig, "Credentials; $KUBECONFIG by default");
}

kube::Credentials own_credentials() { return kube::find_credentials(kubeconfig); }

std::string own_namespace() { return own_credentials().default_namespace; }

kube::Client connect() {
  const kube::Credentials credentials = own_credentials();
  const auto transport = [send = kube::https_transport(credentials), server = credentials.server,
                          is_checked =
                              std::make_shared<std::atomic<bool>>()](const kube::Request& request) {
    const std::string group = fmt::format("/apis/{}", api::version);
    kube::Response response = send(request);
    const ErrorKind kind = kube::error_kind_of(response.status);
    const bool is_refused = kind == ErrorKind::not_found || kind == ErrorKind::forbidden;
    if (!is_refused || !request.path.starts_with(group) || *is_checked) return response;
    // Anyone who is signed in may ask whether a group is served.
    if (kube::error_kind_of(send({.path = group}).status) == ErrorKind::not_found)
      fail(
          "the cluster at {} has no Nimbus resources; this command needs the management cluster's "
          "kubeconfig, not that of a tenant's own cluster",
          server);
    *is_checked = true;
    return response;
  };
  return {transport, "nimbus"};
}

std::string own_name(const kube::Client& client) try {
  constexpr kube::Kind review{"authentication.k8s.io/v1", "SelfSubjectReview",
                              "selfsubjectreviews"};
  return client.create(review, {}, Json::object())["status"]["userInfo"]["username"].text();
} catch (const Failure& problem) {
  if (!problem.is_an_answer()) throw;
  return "an unknown user";
}

std::string namespace_for(const kube::Client& client, const std::string& given, const char* verb,
                          const kube::Kind& kind) {
  if (!given.empty()) return given;
  const Json attributes{{"group", split(kind.api_version, '/').front()},
                        {"resource", kind.plural},
                        {"verb", verb},
                        {"namespace", api::system_namespace}};
  return client.allows({{"resourceAttributes", attributes}}) ? api::system_namespace
                                                             : own_namespace();
}

std::map<std::string, std::string> bmc_secret(const kube::Client& client, const std::string& name) {
  const kube::Name id{api::system_namespace, name};
  const auto found = is_word(name, "-.") ? client.get(kube::Secret::kind, id) : std::nullopt;
  if (!found) fail("there is no Secret {}", id.text());
  return kube::Secret::read(*found).data;
}

kube::Objects<kube::Secret> own_bmc_secrets(const kube::Client& client) {
  return ignoring(ErrorKind::forbidden, [&] {
    return client.list_all<kube::Secret>(
        {.namespace_name = api::system_namespace, .labels = api::bmc_secret::label});
  });
}

}  // namespace nimbus::cli
