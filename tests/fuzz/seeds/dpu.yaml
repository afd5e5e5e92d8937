# The DPU that the fuzzers work on. Most of its VPCs have the same addresses, and between them every
# feature. Blue is peered with storage, which is here, and with archive, which is not.
platform:
  workers: 2
  flows: 1024
  stateDirectory: replaced
  uplinks: [{name: p0}, {name: p1}]
  hostPorts: [{name: eth0}, {name: eth1}, {name: eth2}]
network:
  vtep: 192.0.2.1
  flowLogs: {collector: "192.0.2.9:4739"}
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
      domains: [blue.internal]
      peers:
        - {name: storage, vni: 100400, imports: &storage [10.70.0.0/24, "fd00:70::/56"],
           exports: &exported [10.10.0.0/31, "fd00:10::/127"]}
        - {name: archive, vni: 100500, imports: [10.80.0.0/24], exports: [10.10.0.0/24], domain: archive.internal,
           members: [{vtep: 192.0.2.6, prefixes: [10.80.0.0/31], name: tape, addresses: [10.80.0.1]}]}
      services: [{name: dns, to: [198.51.100.53/32], protocol: UDP, ports: [53]}]
      interfaces:
        - port: eth0
          mac: 02:00:00:00:01:00
          boots: true
          bgp: {imports: [10.20.128.0/17]}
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
      peers: []
      interfaces:
        - port: eth1
          mac: 02:00:00:00:01:00
          primary: false
          policies: [guarded]
          addresses: *addresses
          publicAddress: 203.0.113.1
    - <<: *blue
      name: yellow
      vni: 100600
      peers: []
      interfaces:
        - {port: eth0, vlan: 102, mac: "02:00:00:00:01:00", policies: [guarded], addresses: *addresses,
           bandwidth: {egressMbps: 1, ingressMbps: 1}}
    - name: storage
      vni: 100400
      mtu: 1280
      prefixes: *storage
      routes: [{prefix: 10.70.0.2/31, vtep: 192.0.2.7}]
      peers: [{name: blue, vni: 100100, imports: *exported, exports: *storage}]
      interfaces:
        - port: eth1
          vlan: 101
          mac: 02:00:00:00:01:00
          addresses:
            - {address: 10.70.0.1, subnet: 10.70.0.0/31, gateway: 10.70.0.0}
            - {address: "fd00:70::1", subnet: "fd00:70::/127", gateway: "fd00:70::"}
    - <<: *blue
      name: green
      vni: 100300
      peers: []
      routes: [{prefix: 10.10.0.4/31, vtep: 192.0.2.5, routerMac: "02:00:00:00:00:05"}]
      encryption:
        mode: Required
        id: green
        staticPeers:
          - vtep: 192.0.2.5
            send: {spi: 256, key: "a00000000000000000000000000000000000000000000000000000000000000000000001"}
            receive: {spi: 257, key: "a00000000000000000000000000000000000000000000000000000000000000000000002"}
      interfaces: [{port: eth2, mac: "02:00:00:00:01:00", stateful: false, addresses: *addresses}]
