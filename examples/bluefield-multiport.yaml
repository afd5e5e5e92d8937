# /etc/nimbus/dataplane.yaml for a two-port BlueField in multiport mode, with DPDK 24.11. It has
# never run on one. docs/offload.md explains the mode, and `nimbus doctor --offload` checks it.
platform:
  # All ports are opened through the card's first function, and must agree on its settings.
  uplinks:
    - name: p0
      interface: p0
      device: "0000:03:00.0,dv_flow_en=2,fdb_def_rule_en=0"
    - name: p1
      interface: p1
      device: "0000:03:00.0,dv_flow_en=2,fdb_def_rule_en=0,representor=pf1"
  hostPorts:
    - name: eth0
      interface: pf0hpf
      device: "0000:03:00.0,dv_flow_en=2,fdb_def_rule_en=0,representor=pf0vf65535"
    - name: eth1
      interface: pf1hpf
      device: "0000:03:00.0,dv_flow_en=2,fdb_def_rule_en=0,representor=pf1vf65535"
  hugepages: true
  workers: 4
  cpus: [4, 5, 6, 7]
  stateDirectory: /var/lib/nimbus
  tuningFile: /etc/nimbus/tuning.json
  flowFile: /run/nimbus/flows
