# A data plane on its own, with no Kubernetes and no BGP: one host, and a static route to another
# VTEP. It follows the kernel's route to that VTEP. docs/dataplane.md lists every key.
platform:
  uplinks:
    - {name: p0}
  hostPorts:
    - {name: eth0, interface: pf0hpf}

network:
  vtep: 192.0.2.1
  vpcs:
    - name: blue
      vni: 100100
      mtu: 1450
      prefixes: [10.10.0.0/24, "fd00:10::/56"]
      interfaces:
        - port: eth0
          mac: "02:00:00:00:01:00"
          addresses:
            - {address: 10.10.0.1, subnet: 10.10.0.0/31, gateway: 10.10.0.0}
            - {address: "fd00:10::1", subnet: "fd00:10::/127", gateway: "fd00:10::"}
      routes:
        - {prefix: 10.10.0.2/31, vtep: 192.0.2.2, routerMac: "02:00:00:00:00:02"}
        - {prefix: "fd00:10::2/127", vtep: 192.0.2.2, routerMac: "02:00:00:00:00:02"}
