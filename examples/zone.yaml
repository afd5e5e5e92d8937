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
