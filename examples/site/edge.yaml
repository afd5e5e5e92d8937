# The data plane of a border that is a Nimbus edge, as the lab runs it but for the paths. The rest
# comes from the Zone's `internet.borders`.
platform:
  stateDirectory: /var/lib/nimbus
  tuningFile: /etc/nimbus/tuning.json
  flowFile: /run/nimbus/flows
  uplinks: [{name: p0}, {name: p1}]
  hostPorts:
    - {name: wan}
    # For DirectConnects.
    - {name: dc0}
    - {name: dc1}
