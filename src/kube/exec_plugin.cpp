#include "kube/exec_plugin.h"

#include <unistd.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"

namespace nimbus::kube {
namespace {

std::string exec_info(const Credentials& credentials) {
  const ExecPlugin& plugin = *credentials.plugin;
  Json spec{{"interactive", plugin.may_prompt && isatty(STDIN_FILENO) == 1}};
  if (plugin.wants_cluster)
    spec["cluster"] = {{"server", credentials.server},
                       {"tls-server-name", credentials.server_name},
                       {"insecure-skip-tls-verify", credentials.skip_verification},
                       {"certificate-authority-data", to_base64(credentials.authority_pem)},
                       {"proxy-url", credentials.proxy}};
  return serialise(
      {{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}});
}

Field run_plugin(const Credentials& credentials) {
  const ExecPlugin& plugin = *credentials.plugin;
  const std::string& name = plugin.command.front();
  if (!find_program(name))
    fail("the kubeconfig's exec plugin {} is not installed. {}", name,
         one_line(plugin.install_hint));
  std::vector<std::string> variables = plugin.variables;
  variables.push_back("KUBERNETES_EXEC_INFO=" + exec_info(credentials));
  // What it printed may be a secret, so no failure quotes it.
  const Json printed = Json::parse(run_interactive(plugin.command, variables), nullptr, false);
  const Field status = Field::owning(printed.is_object() ? printed : Json::object())["status"];
  if (!status["token"] && !status["clientCertificateData"])
    fail("the kubeconfig's exec plugin {} printed no ExecCredential with a token or a certificate",
         name);
  return status;
}

}  // namespace

Credentials PluginCredentials::get() {
  const std::scoped_lock lock(mutex_);
  if (WallClock::now() < expires_) return current_;
  const Field status = run_plugin(current_);
  current_.token = status["token"].text_or_empty();
  current_.certificate_pem = status["clientCertificateData"].text_or_empty();
  current_.key_pem = status["clientKeyData"].text_or_empty();
  expires_ = parse_timestamp(status["expirationTimestamp"].text_or_empty()).value_or(latest_time);
  return current_;
}

void PluginCredentials::forget() {
  const std::scoped_lock lock(mutex_);
  expires_ = {};
}

}  // namespace nimbus::kube
