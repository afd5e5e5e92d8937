platform:
  stateDirectory: /run/disk/var/lib/nimbus
  tuningFile: /run/disk/etc/nimbus/tuning.json
  flowFile: /run/nimbus/flows
  uplinks: [{name: p0}, {name: p1}]
  hostPorts:
    - {name: eth0, interface: pf0hpf}
    - {name: eth1, interface: pf1hpf}
    - {name: eth2, interface: pf2hpf}
    - {name: eth3, interface: pf3hpf}
