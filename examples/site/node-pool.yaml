# A tenant's first Node. It goes in the tenant's own cluster.
apiVersion: compute.coreweave.com/v1alpha1
kind: NodePool
metadata: {name: first}
spec: {instanceType: gd-8xh100ib-i128, targetNodes: 1}
