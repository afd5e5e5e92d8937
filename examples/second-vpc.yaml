# A second VPC for acme's Machines, with every kind of prefix. Apply it after two-tenants.yaml:
# each host gets it on eth1, and keeps its default route on eth0.
apiVersion: nimbus.dev/v1alpha1
kind: VPC
metadata: {name: storage, namespace: acme}
spec:
  zone: LAB-01A
  hostPrefixes:
    - {name: nodes, type: PRIMARY, prefixes: [10.20.0.0/24, "fd00:20::/56"]}
    - name: containers
      type: ROUTED
      prefixes: [10.21.0.0/16]
      ipam: {prefixLength: 26}
    - name: virtual-machines
      type: ATTACHED
      prefixes: [10.22.0.0/16]
      ipam: {prefixLength: 24, gatewayAddressPolicy: LAST_IP}
  vpcPrefixes:
    - {name: pod cidr, value: 10.24.0.0/13, type: POD}
  dhcp:
    dns: {servers: [10.20.0.1], searchDomains: [storage.acme.example]}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPCAttachment
metadata: {name: storage-1, namespace: acme}
spec: {vpc: storage, machine: machine-1}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPCAttachment
metadata: {name: storage-2, namespace: acme}
spec: {vpc: storage, machine: machine-2}
