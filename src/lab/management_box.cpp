// The management cluster: etcd, the API server and the controller, and the credentials for them.
#include <random>

#include "api/group.h"
#include "base/files.h"
#include "lab/blueprint.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string base64(const std::string& text) { return run_checked({"base64", "--wrap=0"}, text); }

std::string token_file(const Secrets& secrets) {
  std::string lines;
  for (const auto& [name, token] : secrets.tokens) {
    std::string user = is_operated(name) ? api::operator_user(name) : name;
    if (name == "controller") user = "system:serviceaccount:nimbus-system:nimbus-controller";
    lines +=
        fmt::format("{},{},{}{}\n", token, user, name, name == "admin" ? ",system:masters" : "");
  }
  return lines;
}

Command api_server() {
  return {program("kube-apiserver"),
          "--etcd-servers=http://127.0.0.1:2379",
          fmt::format("--advertise-address={}", api_address),
          fmt::format("--secure-port={}", api_port),
          "--tls-cert-file=/etc/nimbus/api.crt",
          "--tls-private-key-file=/etc/nimbus/api.key",
          "--token-auth-file=/etc/nimbus/tokens.csv",
          "--authorization-mode=RBAC",
          "--service-account-issuer=nimbus-lab",
          "--service-account-key-file=/etc/nimbus/api.key",
          "--service-account-signing-key-file=/etc/nimbus/api.key",
          "--service-cluster-ip-range=192.168.1.0/24",
          "--endpoint-reconciler-type=none",
          "--profiling=false"};
}

}  // namespace

Secrets Secrets::make(int machines) {
  const TemporaryDirectory made;
  run_checked(
      {"openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", made / "key"});
  run_checked({"openssl", "req", "-x509", "-key", made / "key", "-days", "3650", "-subj",
               "/CN=nimbus-lab", "-addext",
               fmt::format("subjectAltName=IP:127.0.0.1,IP:{}", api_address), "-out",
               made / "crt"});
  Secrets secrets{read_file(made / "crt"), read_file(made / "key")};
  for (const char* user : {"admin", "controller", "edge"}) secrets.tokens[user] = random_token();
  for (const char* tenant : tenants) secrets.tokens[tenant] = random_token();
  for (int n = 1; n <= machines; ++n) secrets.tokens[fmt::format("dpu-{}", n)] = random_token();
  return secrets;
}

std::string Secrets::kubeconfig(const std::string& user, const std::string& server,
                                const std::string& space) const {
  return fmt::format(R"(apiVersion: v1
kind: Config
current-context: nimbus-lab
contexts: [{{name: nimbus-lab, context: {{cluster: nimbus-lab, user: {0}, namespace: {1}}}}}]
users: [{{name: {0}, user: {{token: "{2}"}}}}]
clusters: [{{name: nimbus-lab, cluster: {{server: "{3}", certificate-authority-data: {4}}}}}]
)",
                     user, space, tokens.at(user), server, base64(certificate));
}

std::string Secrets::kubeconfig_in_lab(const std::string& user) const {
  return kubeconfig(user, fmt::format("https://{}:{}", api_address, api_port));
}

Box management_box(int machines, const Secrets& secrets) {
  Box box{.name = "mgmt"};
  box.files = {{"/etc/nimbus/api.crt", secrets.certificate},
               {"/etc/nimbus/api.key", secrets.key},
               {"/etc/nimbus/tokens.csv", token_file(secrets)},
               {"/etc/nimbus/kubeconfig", secrets.kubeconfig_in_lab("controller")}};
  box.ip_commands = {"link add oob up type bridge",
                     fmt::format("address add {}/24 dev oob", api_address),
                     "link set edge master oob up"};
  for (int n = 1; n <= machines; ++n)
    box.ip_commands.push_back(fmt::format("link set dpu-{} master oob up", n));
  box.processes = {
      {"etcd",
       {program("etcd"), "--data-dir=/run/etcd", "--logger=zap", "--log-level=warn",
        "--listen-client-urls=http://127.0.0.1:2379",
        "--advertise-client-urls=http://127.0.0.1:2379",
        "--listen-peer-urls=http://127.0.0.1:2380"}},
      {"apiserver", api_server(), "etcd/member/wal"},
      {"controller",
       {program("nimbus-controller"), "--kubeconfig=/etc/nimbus/kubeconfig", "--lease-seconds=5"}}};
  return box;
}

}  // namespace nimbus::lab
