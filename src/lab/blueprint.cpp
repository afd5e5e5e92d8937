#include "lab/blueprint.h"

#include <fmt/core.h>

namespace nimbus::lab {

std::string host_mac(int machine, int port) {
  return fmt::format("02:00:00:00:{:02x}:{:02x}", machine, port);
}

std::vector<std::string> switch_ports(int machines) {
  std::vector<std::string> ports;
  for (int n = 1; n <= machines; ++n) ports.push_back(fmt::format("swp{}", n));
  ports.emplace_back("swp64");
  return ports;
}

Blueprint Blueprint::make(int machines, const Secrets& secrets) {
  Blueprint lab;
  lab.boxes = {management_box(machines, secrets), switch_box(1, machines), switch_box(2, machines)};
  const auto plug_in = [&](const std::string& dpu, const std::string& switch_port) {
    lab.cables.push_back({{dpu, "oob"}, {"mgmt", dpu}});
    lab.cables.push_back({{dpu, "p0"}, {"tor-1", switch_port}, fabric_mtu});
    lab.cables.push_back({{dpu, "p1"}, {"tor-2", switch_port}, fabric_mtu});
  };
  const std::vector<std::string> ports = switch_ports(machines);
  for (int n = 1; n <= machines; ++n) {
    const std::string dpu = lab.boxes.emplace_back(dpu_box(n, secrets)).name;
    const std::string host = lab.boxes.emplace_back(host_box(n)).name;
    plug_in(dpu, ports[static_cast<size_t>(n - 1)]);
    for (int port = 0; port < ports_per_host; ++port)
      lab.cables.push_back({{host, fmt::format("eth{}", port), host_mac(n, port)},
                            {dpu, fmt::format("pf{}hpf", port)},
                            host_mtu});
  }
  lab.boxes.push_back(edge_box(secrets));
  lab.boxes.push_back(internet_box());
  plug_in("edge", ports.back());
  lab.cables.push_back({{"internet", "eth0", internet_mac}, {"edge", "wan"}});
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
  internet:
    vni: 100000
    publicPool: [203.0.113.0/25]
    natPool: [203.0.113.128/25]
    ipv6Pool: ["2001:db8::/33"]
    borders:
      - name: edge
        vtep: 100.65.1.1
        edge:
          asn: 65001
          link:
            port: wan
            mac: "{}"
            addresses:
              - {{address: 198.51.100.1, subnet: 198.51.100.0/31, gateway: 198.51.100.0}}
              - {{address: "2001:db8:ffff::1", subnet: "2001:db8:ffff::/127", gateway: "2001:db8:ffff::"}}
)",
                                 host_mtu, internet_mac);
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
