// The management cluster's one Node, which runs the control planes of hosted Clusters.
#include "base/json.h"
#include "lab/blueprint.h"
#include "lab/catalogue.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

Json kubelet_config() {
  return {{"apiVersion", "kubelet.config.k8s.io/v1beta1"},
          {"kind", "KubeletConfiguration"},
          {"address", worker_address()},
          {"authentication", {{"x509", {{"clientCAFile", "/etc/kubernetes/ca.crt"}}}}},
          {"authorization", {{"mode", "AlwaysAllow"}}},
          {"clusterDNS", Json::array({worker_address()})},
          {"clusterDomain", "cluster.local"}};
}

Json cni_config() {
  const Json addresses{{"type", "host-local"},
                       {"subnet", worker_pod_prefix},
                       {"routes", Json::array({{{"dst", "0.0.0.0/0"}}})}};
  return {{"cniVersion", "1.0.0"},
          {"name", "pods"},
          {"plugins", Json::array({{{"type", "ptp"}, {"ipam", addresses}}})}};
}

constexpr const char* corefile = R"(cluster.local in-addr.arpa {
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig /etc/kubernetes/admin.conf admin@mgmt
  }
}
)";

}  // namespace

Box worker_box(const Supplies& supplies) {
  const ControlPlane& plane = supplies.management();
  Box box{.name = "worker", .has_own_var = true};
  box.files = {{stand_in_system, supplies.node_image.system},
               {"/etc/kubernetes/ca.crt", plane.authority.certificate},
               {"/etc/kubernetes/admin.conf", plane.kubeconfig_in_lab("admin")},
               {"/etc/kubernetes/kubelet.conf", plane.kubeconfig_in_lab("worker")},
               {"/etc/kubernetes/kubelet.json", serialise(kubelet_config())},
               {"/etc/kubernetes/Corefile", corefile},
               {"/etc/cni/net.d/00-lab.conflist", serialise(cni_config())},
               {"/etc/containerd/certs.d/registry.test/hosts.toml",
                fmt::format("[host.\"http://{}\"]\n", registry_address)}};
  box.sysctls = {{"ipv4/ip_forward", "1"}};
  skip_duplicate_detection(box);
  box.ip_commands = {"link set oob up", fmt::format("address add {}/24 dev oob", worker_address()),
                     "link set eth0 up",
                     fmt::format("address add {}/31 dev eth0", worker_overlay_address)};
  for (const char* beyond : {"203.0.113.0/24", "198.51.100.0/25"})
    box.ip_commands.push_back(fmt::format("route add {} via {}", beyond, worker_gateway));
  finish_packets_in_software(box, "eth0");
  const std::string admin = "--kubeconfig=/etc/kubernetes/admin.conf";
  box.processes = {
      {.name = "node", .command = {program("nimbus-emulator"), "worker"}, .starts_stopped = true},
      {.name = "dns",
       .command = {program("coredns"), "-conf", "/etc/kubernetes/Corefile"},
       .starts_stopped = true},
      {.name = "volumes",
       .command = {program("nimbus-emulator"), "volumes", admin},
       .starts_stopped = true}};
  return box;
}

}  // namespace nimbus::lab
