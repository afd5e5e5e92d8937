# The DPU that the fuzzers work on. Its VPCs have the same addresses, and between them every feature.
platform:
  workers: 2
  flows: 1024
  stateDirectory: replaced
  uplinks: [{name: p0}, {name: p1}]
  hostPorts: [{name: eth0}, {name: eth1}, {name: eth2}]
network:
  vtep: 192.0.2.1
  evpn: {asn: 65001, routeTargetAsn: 65000}
  policies:
    - name: guarded
      ingress:
        - {action: Deny, protocol: TCP, ports: [22]}
        - {action: Deny, protocol: UDP, ports: [22]}
        - {action: Allow, from: [0.0.0.0/0, "::/0"]}
      egress: [{action: Deny, to: [10.10.0.2/32]}, {action: Allow}]
  internet:
    vni: 9
    routes: [{prefix: 0.0.0.0/0, vtep: 192.0.2.4}, {prefix: "::/0", vtep: 192.0.2.4}]
    natHolders: [{vtep: 192.0.2.3, address: 203.0.113.128, ports: 2000-2999}]
  vpcs:
    - &blue
      name: blue
      vni: 100100
      mtu: 1280
      dns: {servers: [10.10.0.53, "fd00:10::53"], searchDomains: [blue.example]}
      prefixes: [10.10.0.0/24, 10.20.0.0/16, 10.30.0.0/16, "fd00:10::/56", "fd00:30::/48"]
      members:
        - {vtep: 192.0.2.2, prefixes: [10.10.0.2/31, "fd00:10::2/127", 10.20.9.9/32, 203.0.113.9/32]}
      services: [{name: dns, to: [198.51.100.53/32], protocol: UDP, ports: [53]}]
      interfaces:
        - port: eth0
          mac: 02:00:00:00:01:00
          boots: true
          policies: [guarded]
          addresses: &addresses
            - {address: 10.10.0.1, subnet: 10.10.0.0/31, gateway: 10.10.0.0}
            - {address: "fd00:10::1", subnet: "fd00:10::/127", gateway: "fd00:10::"}
          routed: [10.20.0.0/28]
          attached:
            - {subnet: 10.30.0.0/24, gateway: 10.30.0.1}
            - {subnet: "fd00:30::/64", gateway: "fd00:30::1"}
          nat: {address: 203.0.113.128, ports: 1024-1025}
          extraNat: [{address: 203.0.113.129, ports: 1024-1024}]
          publicPrefixes: ["fd00:10::/127"]
          shared:
            - {address: 10.20.9.9, clientAffinity: true, draining: true}
            - {address: 203.0.113.9, public: true, ports: [TCP/1024, UDP/1024], sources: [198.51.100.0/24]}
          backends: {pods: [10.20.0.0/17], ports: [TCP/8080]}
    - <<: *blue
      name: red
      vni: 100200
      interfaces:
        - port: eth1
          mac: 02:00:00:00:01:00
          primary: false
          policies: [guarded]
          addresses: *addresses
          publicAddress: 203.0.113.1
    - <<: *blue
      name: green
      vni: 100300
      routes: [{prefix: 10.10.0.4/31, vtep: 192.0.2.5, routerMac: "02:00:00:00:00:05"}]
      encryption:
        mode: Required
        id: green
        staticPeers:
          - vtep: 192.0.2.5
            send: {spi: 256, key: "a00000000000000000000000000000000000000000000000000000000000000000000001"}
            receive: {spi: 257, key: "a00000000000000000000000000000000000000000000000000000000000000000000002"}
      interfaces: [{port: eth2, mac: "02:00:00:00:01:00", stateful: false, addresses: *addresses}]
