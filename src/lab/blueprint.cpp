#include "lab/blueprint.h"

#include <fmt/core.h>

namespace nimbus::lab {

std::string host_mac(int machine, int port) {
  return fmt::format("02:00:00:00:{:02x}:{:02x}", machine, port);
}

Blueprint Blueprint::make(int machines, const Secrets& secrets) {
  Blueprint lab;
  lab.boxes = {management_box(machines, secrets), switch_box(1, machines), switch_box(2, machines)};
  for (int n = 1; n <= machines; ++n) {
    const std::string dpu = lab.boxes.emplace_back(dpu_box(n, secrets)).name;
    const std::string host = lab.boxes.emplace_back(host_box(n)).name;
    const std::string switch_port = fmt::format("swp{}", n);
    lab.cables.push_back({{dpu, "oob"}, {"mgmt", dpu}});
    lab.cables.push_back({{dpu, "p0"}, {"tor-1", switch_port}, fabric_mtu});
    lab.cables.push_back({{dpu, "p1"}, {"tor-2", switch_port}, fabric_mtu});
    for (int port = 0; port < ports_per_host; ++port)
      lab.cables.push_back({{host, fmt::format("eth{}", port), host_mac(n, port)},
                            {dpu, fmt::format("pf{}hpf", port)},
                            host_mtu});
  }
  return lab;
}

std::string inventory(int machines) {
  std::string yaml = fmt::format(R"(
apiVersion: nimbus.dev/v1alpha1
kind: Zone
metadata: {{name: lab-01a}}
spec:
  dpuAsns: {{first: 4200000001, last: 4200065534}}
  routeTargetAsn: 65000
  vnis: {{first: 100100, last: 199999}}
  vtepPrefix: 100.64.0.0/16
  mtu: {}
)",
                                 host_mtu);
  for (const char* tenant : tenants)
    yaml += fmt::format(R"(---
apiVersion: v1
kind: Namespace
metadata: {{name: {0}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: tenant, namespace: {0}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:tenant"}}
subjects: [{{apiGroup: rbac.authorization.k8s.io, kind: User, name: {0}}}]
)",
                        tenant);
  for (int n = 1; n <= machines; ++n) {
    yaml += fmt::format(R"(---
apiVersion: nimbus.dev/v1alpha1
kind: Machine
metadata: {{name: machine-{0}}}
spec:
  zone: LAB-01A
  instanceType: gd-8xh100ib-i128
  dpus:
    - name: dpu-{0}
      interfaces:
)",
                        n);
    for (int port = 0; port < ports_per_host; ++port)
      yaml += fmt::format("        - {{name: eth{}, mac: '{}'}}\n", port, host_mac(n, port));
  }
  return yaml;
}

}  // namespace nimbus::lab
