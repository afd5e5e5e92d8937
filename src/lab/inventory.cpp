#include "lab/inventory.h"

#include "base/crypto.h"
#include "base/json.h"
#include "lab/catalogue.h"
#include "lab/infiniband.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

std::map<std::string_view, const Vendor*> vendors_in(const Size& size) {
  std::map<std::string_view, const Vendor*> vendors;
  for (int number = 1; number <= size.machines; ++number)
    vendors[vendor_of(size.vendor, number).name] = &vendor_of(size.vendor, number);
  return vendors;
}

std::string borders(const Size& size) {
  std::string list;
  for (int edge = 0; edge < size.edges; ++edge)
    list += fmt::format(R"(
      - name: {0}
        vtep: 100.65.1.{1}
        edge:
          asn: 6500{1}
          link:
            port: wan
            mac: "{2}"
            addresses:
              - {{address: 198.51.100.{4}, subnet: 198.51.100.{3}/31, gateway: 198.51.100.{3}}}
              - address: "2001:db8:ffff::{4}"
                subnet: "2001:db8:ffff::{3}/127"
                gateway: "2001:db8:ffff::{3}")",
                        edge_name(edge), edge + 1, internet_mac(edge), 2 * edge, 2 * edge + 1);
  return list;
}

std::string zone(const Size& size) {
  // Under emulation a boot takes minutes, and so does a first Pod.
  const bool is_slow = size.vms > 0;
  return fmt::format(R"(
apiVersion: nimbus.dev/v1alpha1
kind: Zone
metadata: {{name: lab-01a}}
spec:
  dpuAsns: {{first: 4200000001, last: 4200065534}}
  routeTargetAsn: 65000
  vnis: {{first: 100100, last: 199999}}
  vtepPrefix: 100.64.0.0/16
  mtu: {}
  internet:
    vni: 100000
    publicPool: [203.0.113.0/25]
    natPool: [203.0.113.128/25]
    ipv6Pool: ["2001:db8::/33"]
    borders:{}
  serviceEndpoints:
    - {{name: dns, to: [{}/32], protocol: UDP, ports: [53]}}
    - {{name: registry, to: [{}/32], protocol: TCP, ports: [80]}}
  registryMirror: http://registry.test
  instanceTypes:
    - name: gd-8xh100ib-i128
      dpuSettings: {{EnableSMMU: "true"}}
      resources: {{cpu: 1, memory: 1Gi, pods: 110}}
      labels: {{node.coreweave.cloud/class: gpu}}
      acceptPartialLockdown: true
  lifecycle:
    onboardingCluster: onboarding
    image: lab
    tests:
      - name: burn-in
        job:
          template:
            spec:
              containers:
                - name: hash
                  image: busybox:lab
                  command: [sh, -c, head -c 4000000 /dev/urandom | sha256sum]
    verifications:
      - name: hash
        job:
          template:
            spec:
              containers:
                - {{name: hash, image: "busybox:lab", command: [sh, -c, echo lab | sha256sum]}}
    timers:
      verifySeconds: 300
      checkSeconds: 2
      proofSeconds: 4
      seatrialSeconds: 1
      graceSeconds: {}
      bmcSeconds: 60
      flashSeconds: 120
      eraseSeconds: 300
      bootSeconds: {}
      testSeconds: {}
      drainSeconds: 60
      rebootDrainSeconds: 30
      triageSeconds: 10
)",
                     host_mtu, borders(size), resolver_address, registry_address,
                     is_slow ? 600 : 20, is_slow ? 900 * size.vms : 120, is_slow ? 900 : 120);
}

// It goes on from the Zone's spec.
std::string hosting(const Supplies& supplies) {
  return fmt::format(R"(  hosting:
    endpointPool: {}
    publicPool: {}
    proxyUrl: http://127.0.0.1:{}
    replicas: 1
    versions: [{}]
    images:
      kubernetes: registry.test
      etcd: registry.test/etcd:lab
      nimbus: registry.test/nimbus:lab
      coreDNS: registry.test/coredns:latest
    oidc: {{issuerUrl: "{}", clientId: {}, usernameClaim: sub, caBundle: {}}}
)",
                     endpoint_pool, public_endpoint_pool, supplies.proxy_port,
                     trim(read_file(tool("registry/kubernetes-release"))), issuer_url,
                     issuer_audience, serialise(supplies.issuer.tls.certificate));
}

std::string artifact(const std::string& path, const std::string& digest) {
  return fmt::format(R"({{url: "http://{}/{}", sha256: "{}"}})", files_address(), path, digest);
}

std::string image(const Supplies& supplies) {
  std::string files;
  for (const auto& [field, file] : supplies.node_image.files)
    files += fmt::format("{}: {}, ", field, artifact(field, file.sha256));
  return fmt::format(R"(---
apiVersion: nimbus.dev/v1alpha1
kind: NodeImage
metadata: {{name: lab}}
spec: {{{}commandLine: "{}", kubernetesVersion: "1.34"}}
)",
                     files, supplies.node_image.command_line);
}

// With no vendor, it has only the DPU's firmware.
std::string baseline(const std::string& name, const std::string& selector, const Vendor* of_host) {
  std::string yaml = fmt::format(R"(---
apiVersion: nimbus.dev/v1alpha1
kind: FirmwareBaseline
metadata: {{name: {}}}
spec:
  machineSelector: {{{}}}
  maxUnavailable: 2
  components:
)",
                                 name, selector);
  for (const auto& [target, vendor] : {std::pair("Host", of_host), {"DPU", &bluefield}}) {
    if (vendor == nullptr) continue;
    for (const auto& [id, factory_version] : factory_firmware(*vendor))
      yaml += fmt::format(
          "    - {{target: {}, id: '{}', version: '{}', activation: {}, image: {}}}\n", target, id,
          baseline_version, id == vendor->bmc_firmware ? "BMCRestart" : "PowerCycle",
          artifact(fmt::format("firmware/{}/{}", id, baseline_version),
                   sha256_hex(firmware_image(id, baseline_version))));
  }
  return yaml;
}

// Vendors have their own ids for their firmware, so each has its own baseline.
std::string baselines(const Size& size) {
  const auto vendors = vendors_in(size);
  if (vendors.size() == 1) return baseline("lab", "", vendors.begin()->second);
  std::string yaml = baseline(
      "lab", "matchExpressions: [{key: nimbus.dev/model, operator: DoesNotExist}]", nullptr);
  for (const auto& [name, vendor] : vendors)
    yaml += baseline(fmt::format("lab-{}", name),
                     fmt::format("matchLabels: {{nimbus.dev/model: emulated-{}}}", name), vendor);
  return yaml;
}

// The Namespace and its binding are made here, so that the lab can be used before its controller
// runs.
std::string tenant(const char* name) {
  return fmt::format(R"(---
apiVersion: v1
kind: Namespace
metadata: {{name: {0}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: tenant, namespace: {0}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:tenant"}}
subjects: [{{apiGroup: rbac.authorization.k8s.io, kind: User, name: {0}}}]
---
apiVersion: nimbus.dev/v1alpha1
kind: Tenant
metadata: {{name: {0}}}
spec: {{admins: [{{kind: User, name: {0}}}]}}
)",
                     name);
}

std::string secret(const std::string& name, const std::map<std::string, std::string>& data) {
  std::string yaml = fmt::format(
      "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {}, namespace: "
      "nimbus-system}}\ndata:\n",
      name);
  for (const auto& [key, value] : data) yaml += fmt::format("  {}: {}\n", key, to_base64(value));
  return yaml;
}

// All have the same prefixes, which are out of the way of those in examples/.
std::string cluster(const ControlPlane& plane) {
  return secret("cluster-" + plane.name, {{"kubeconfig", plane.kubeconfig_in_lab("admin")}}) +
         fmt::format(R"(---
apiVersion: nimbus.dev/v1alpha1
kind: VPC
metadata: {{name: kubernetes, namespace: {1}}}
spec:
  zone: LAB-01A
  hostPrefixes: [{{name: nodes, type: PRIMARY, prefixes: [10.240.0.0/24]}}]
  vpcPrefixes:
    - {{name: pods, type: POD, value: {6}}}
    - {{name: services, type: SERVICE, value: {5}}}
    - {{name: load-balancers, type: LOAD_BALANCER, value: 10.246.0.0/22}}
---
apiVersion: nimbus.dev/v1alpha1
kind: Cluster
metadata: {{name: {0}, namespace: {1}}}
spec:
  kubeconfigSecret: cluster-{0}
  endpoint: "{2}:{3}"
  tunnelPort: {4}
  vpc: kubernetes
  podCidrName: pods
  serviceCidrName: services
  internalLbCidrNames: [load-balancers]
  quota: [{{instanceType: gd-8xh100ib-i128, nodes: 16}}]
  autoscaler: {{idleSeconds: 60}}
)",
                     plane.name, plane.name == "onboarding" ? "nimbus-system" : plane.name,
                     plane.overlay_address(), api_port, tunnel_port, service_prefix, pod_prefix);
}

std::string machine(int number, const Vendor& vendor, bool is_vm) {
  std::string yaml = fmt::format(R"(---
apiVersion: nimbus.dev/v1alpha1
kind: Machine
metadata: {{name: machine-{0}, labels: {{nimbus.dev/model: emulated-{4}}}}}
spec:
  zone: LAB-01A
  instanceType: gd-8xh100ib-i128
  topology: {{rack: "{1}"}}
  bmc: {{address: {2}, secret: host-bmc}}
  dpus:
    - name: dpu-{0}
      bmc: {{address: {3}, secret: dpu-bmc}}
      interfaces:
)",
                                 number, (number + 1) / 2, bmc_address("host", number),
                                 bmc_address("dpu", number), vendor.name);
  for (int port = 0; port < ports_of_host(is_vm); ++port)
    yaml += fmt::format("        - {{name: eth{}, mac: '{}'}}\n", port, host_mac(number, port));
  if (!is_vm) return yaml;
  yaml += "  fabricPorts:\n";  // QEMU has no InfiniBand adapter for the agent to find.
  for (int port = 0; port < infiniband_ports_per_host; ++port)
    yaml += fmt::format("    - '{}'\n", port_guid(number, port));
  return yaml;
}

std::string fabric(const Supplies& supplies) {
  return secret("fabric-lab", {{"token", supplies.fabric_token},
                               {"pinned.crt", supplies.fabric_agent.certificate}}) +
         fmt::format(R"(---
apiVersion: nimbus.dev/v1alpha1
kind: Fabric
metadata: {{name: lab}}
spec:
  manager: {{type: OpenSM, url: "https://{}:{}", secret: fabric-lab}}
  checkSeconds: 1
  flapSeconds: 30
)",
                     infiniband_address(), fabric_agent_port);
}

}  // namespace

std::string inventory(const Supplies& supplies) {
  std::string yaml = zone(supplies.size) + hosting(supplies) + image(supplies) +
                     baselines(supplies.size) + fabric(supplies);
  for (const char* name : tenants) yaml += tenant(name);
  for (const ControlPlane& plane : supplies.planes)
    if (!plane.is_management()) yaml += cluster(plane);
  const auto login = [&](const char* name, const char* trust, const Certificate& own) {
    return secret(
        name,
        {{"username", "admin"}, {"password", supplies.bmc_password}, {trust, own.certificate}});
  };
  yaml += login("host-bmc", "ca.crt", supplies.host_bmc);
  yaml += login("dpu-bmc", "pinned.crt", supplies.dpu_bmc);
  for (int number = 1; number <= supplies.size.machines; ++number)
    yaml += machine(number, vendor_of(supplies.size.vendor, number), supplies.size.is_vm(number));
  return yaml;
}

}  // namespace nimbus::lab
