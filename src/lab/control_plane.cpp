#include "lab/control_plane.h"

#include "api/group.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/x509.h"
#include "kube/credentials.h"
#include "lab/blueprint.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

constexpr const char* certificate_path = "/etc/kubernetes/ca.crt";
constexpr const char* key_path = "/etc/kubernetes/ca.key";
constexpr const char* kubeconfig_flag = "--kubeconfig=/etc/kubernetes/admin.conf";

constexpr const char* egress_config = R"(apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: /run/nimbus-tunnel/socket}}}
)";

std::string flag(const char* name, const auto& value) {
  return fmt::format("--{}={}", name, value);
}

std::string token_file(const ControlPlane& plane) {
  std::string lines;
  for (const auto& [name, token] : plane.tokens) {
    std::string user = is_operated(name) ? api::operator_user(name) : name;
    if (name == "controller" || name == "console")
      user = "system:serviceaccount:nimbus-system:nimbus-" + name;
    if (name == "worker") user = "system:node:worker";
    const char* group = name == "admin"    ? ",system:masters"
                        : name == "worker" ? ",system:nodes"
                                           : "";
    lines += fmt::format("{},{},{}{}\n", token, user, name, group);
  }
  return lines;
}

Command api_server(const ControlPlane& plane) {
  Command command{program("kube-apiserver"),
                  "--etcd-servers=http://127.0.0.1:2379",
                  flag("secure-port", api_port),
                  flag("tls-cert-file", certificate_path),
                  flag("tls-private-key-file", key_path),
                  flag("client-ca-file", certificate_path),
                  "--token-auth-file=/etc/kubernetes/tokens.csv",
                  "--enable-bootstrap-token-auth",
                  "--authorization-mode=Node,RBAC",
                  "--enable-admission-plugins=NodeRestriction",
                  flag("service-account-issuer", plane.name),
                  flag("service-account-key-file", certificate_path),
                  flag("service-account-signing-key-file", key_path),
                  flag("service-cluster-ip-range", service_prefix),
                  flag("kubelet-client-certificate", certificate_path),
                  flag("kubelet-client-key", key_path),
                  "--kubelet-preferred-address-types=InternalIP",
                  "--profiling=false"};
  if (plane.is_management()) {
    command.insert(
        command.end(),
        {flag("advertise-address", plane.oob_address()), "--endpoint-reconciler-type=none",
         flag("oidc-issuer-url", issuer_url), flag("oidc-client-id", issuer_audience),
         fmt::format("--oidc-ca-file={}/tls.crt", issuer_files), "--oidc-username-prefix=-",
         "--oidc-groups-claim=groups"});
    return command;
  }
  command.insert(command.end(), {flag("advertise-address", plane.overlay_address()),
                                 "--egress-selector-config-file=/etc/kubernetes/egress.yaml",
                                 "--allow-privileged"});
  return command;
}

Command controller_manager(const ControlPlane& plane) {
  const char* controllers =
      plane.is_management()
          ? "csrsigning,csrcleaner,tokencleaner,namespace,resourcequota,garbagecollector,"
            "deployment,replicaset,statefulset,job,disruption,endpointslice,nodelifecycle,"
            "serviceaccount,persistentvolume-binder,pvc-protection,pv-protection"
          : "*,tokencleaner";
  return {program("kube-controller-manager"),
          kubeconfig_flag,
          flag("controllers", controllers),
          flag("cluster-signing-cert-file", certificate_path),
          flag("cluster-signing-key-file", key_path),
          flag("root-ca-file", certificate_path),
          flag("service-account-private-key-file", key_path),
          "--flex-volume-plugin-dir=/run/volume-plugins",
          "--kube-api-qps=200",
          "--kube-api-burst=200",
          "--leader-elect=false",
          "--secure-port=0"};
}

}  // namespace

Certificate Certificate::make(const std::string& name, const std::string& alternative_names) {
  const TemporaryDirectory work;
  const std::string key = x509::new_key();
  write_file(work / "key", key);
  run_checked({"openssl", "req", "-x509", "-key", work / "key", "-days", "3650", "-subj",
               "/CN=" + name, "-addext", "subjectAltName=" + alternative_names, "-out",
               work / "certificate"});
  return {read_file(work / "certificate"), key};
}

ControlPlane ControlPlane::make(int number) {
  ControlPlane plane{cluster_names.at(size_t(number)), number};
  plane.authority = Certificate::make(
      "kube-apiserver",
      fmt::format("IP:127.0.0.1,IP:{},IP:{},IP:{},DNS:kubernetes.default.svc", plane.oob_address(),
                  plane.overlay_address(), api_service_address));
  plane.tokens["admin"] = random_word(32);
  if (plane.is_management())
    for (const char* user : {"console", "controller", "edge", "edge-2", "worker"})
      plane.tokens[user] = random_word(32);
  return plane;
}

std::string ControlPlane::oob_address() const { return oob_address_of(1 + number); }

// In the range that no VPC may use.
std::string ControlPlane::overlay_address() const {
  return fmt::format("100.127.0.{}", 2 * number + 1);
}

std::string ControlPlane::overlay_gateway() const {
  return fmt::format("100.127.0.{}", 2 * number);
}

std::string ControlPlane::kubeconfig(const std::string& user, const std::string& server) const {
  return kube::write_kubeconfig(
      {.server = server, .authority_pem = authority.certificate, .token = tokens.at(user)},
      fmt::format("{}@{}", user, name));
}

std::string ControlPlane::kubeconfig_in_lab(const std::string& user) const {
  return kubeconfig(user, fmt::format("https://{}:{}", oob_address(), api_port));
}

// What needs the API server is started once that answers.
void ControlPlane::install_in(Box& box) const {
  box.files.insert({{certificate_path, authority.certificate},
                    {key_path, authority.key},
                    {"/etc/kubernetes/tokens.csv", token_file(*this)},
                    {"/etc/kubernetes/egress.yaml", egress_config},
                    {"/etc/kubernetes/admin.conf", kubeconfig_in_lab("admin")}});
  box.processes.push_back({"etcd",
                           {program("etcd"), "--data-dir=/run/etcd", "--logger=zap",
                            "--log-level=warn", "--listen-client-urls=http://127.0.0.1:2379",
                            "--advertise-client-urls=http://127.0.0.1:2379",
                            "--listen-peer-urls=http://127.0.0.1:2380"}});
  box.processes.push_back({"apiserver", api_server(*this), "etcd/member/wal"});
  box.processes.push_back(
      {.name = "controller-manager", .command = controller_manager(*this), .starts_stopped = true});
  box.processes.push_back({.name = "scheduler",
                           .command = {program("kube-scheduler"), kubeconfig_flag,
                                       "--leader-elect=false", "--secure-port=0"},
                           .starts_stopped = true});
  if (is_management()) return;
  box.processes.push_back({"tunnel",
                           {program("nimbus-tunnel"), "server", flag("authority", certificate_path),
                            flag("certificate", certificate_path), flag("key", key_path)}});
}

}  // namespace nimbus::lab
