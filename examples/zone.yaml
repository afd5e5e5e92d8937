# What a platform team declares for a real site: a Zone, a Machine and a tenant.
apiVersion: nimbus.dev/v1alpha1
kind: Zone
metadata: {name: us-east-04a}
spec:
  dpuAsns: {first: 4210000001, last: 4210004000}
  routeTargetAsn: 65000
  vnis: {first: 200000, last: 299999}
  vtepPrefix: 100.72.0.0/20
  mtu: 9000
  internet:
    vni: 199999
    publicPool: [192.0.2.0/25]
    natPool: [192.0.2.128/25]
    ipv6Pool: ["2001:db8:8000::/40"]
    borders:
      - {name: border-1, vtep: 100.73.0.1}   # Any EVPN router.
      - name: edge-1                         # A Nimbus data plane.
        vtep: 100.73.0.2
        edge:
          asn: 4220000002
          link:
            port: wan
            mac: "02:00:00:ff:00:01"
            addresses: [{address: 198.51.100.3, subnet: 198.51.100.2/31, gateway: 198.51.100.2}]
  serviceEndpoints:
    - {name: dns, to: [192.168.53.53/32], protocol: UDP, ports: [53]}
---
apiVersion: nimbus.dev/v1alpha1
kind: Machine
metadata: {name: rack-7-slot-3}
spec:
  zone: US-EAST-04A
  instanceType: gd-8xh100ib-i128
  tenant: initech
  dpus:
    - name: rack-7-slot-3-dpu
      interfaces:
        - {name: eth0, mac: "02:00:00:07:03:00"}
        - {name: eth1, mac: "02:00:00:07:03:01"}
---
apiVersion: v1
kind: Namespace
metadata: {name: initech}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: initech}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:tenant"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: initech}
