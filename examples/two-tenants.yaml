# Two tenants choose the same prefixes, and their hosts get the same addresses. Neither can tell.
#
# The platform team gives each two Machines first:
#   kubectl patch machine machine-1 machine-2 --type merge --patch '{"spec": {"tenant": "acme"}}'
#   kubectl patch machine machine-3 machine-4 --type merge --patch '{"spec": {"tenant": "globex"}}'
apiVersion: nimbus.dev/v1alpha1
kind: VPC
metadata: {name: training, namespace: acme}
spec:
  zone: LAB-01A
  hostPrefixes:
    - {name: nodes, type: PRIMARY, prefixes: [10.10.0.0/24, "fd00:10::/56"]}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPCAttachment
metadata: {name: machine-1, namespace: acme}
spec: {vpc: training, machine: machine-1}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPCAttachment
metadata: {name: machine-2, namespace: acme, labels: {app: web-server}}
spec: {vpc: training, machine: machine-2}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPC
metadata: {name: training, namespace: globex}
spec:
  zone: LAB-01A
  hostPrefixes:
    - {name: nodes, type: PRIMARY, prefixes: [10.10.0.0/24, "fd00:10::/56"]}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPCAttachment
metadata: {name: machine-3, namespace: globex}
spec: {vpc: training, machine: machine-3}
---
apiVersion: nimbus.dev/v1alpha1
kind: VPCAttachment
metadata: {name: machine-4, namespace: globex}
spec: {vpc: training, machine: machine-4}
