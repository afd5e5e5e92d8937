# A tenant whose control plane you bring: its Namespace, its rights there, and its cluster with a VPC
# and a quota. docs/own-control-plane.md has the steps.
apiVersion: v1
kind: Namespace
metadata: {name: umbrella}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: admin, namespace: umbrella}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: umbrella}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:tenant"}
subjects:
  - {kind: ServiceAccount, name: admin, namespace: umbrella}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: umbrella}   # From your identity provider.
---
apiVersion: nimbus.dev/v1alpha1
kind: VPC
metadata: {name: kubernetes, namespace: umbrella}
spec:
  zone: US-EAST-04A
  vpcPrefixes:
    - {name: pods, type: POD, value: 10.0.0.0/13}
    - {name: services, type: SERVICE, value: 10.16.0.0/22}
    - {name: load-balancers, type: LOAD_BALANCER, value: 10.16.4.0/22}
---
apiVersion: nimbus.dev/v1alpha1
kind: Cluster
metadata: {name: training, namespace: umbrella}
spec:
  kubeconfigSecret: umbrella-training
  endpoint: 100.127.0.1:6443
  tunnelPort: 8132
  vpc: kubernetes
  podCidrName: pods
  serviceCidrName: services
  internalLbCidrNames: [load-balancers]
  quota: [{instanceType: gd-8xh100ib-i128, nodes: 32}]
