# What the controller keeps installed in each cluster, beside the definition of NodePools.

# These let a kubelet trade its token for a certificate, and renew that.
forNodes:
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-bootstrap"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
    subjects: &joining
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:nimbus-nodes"}
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-certificate"}
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
    subjects: *joining
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-renewal"}
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}

forPools:
  # For the tenant to bind: the first to people, and the second to an autoscaler as well.
  - kind: ClusterRole
    metadata: {name: "nimbus:node-pool-viewer"}
    rules:
      - {apiGroups: [compute.coreweave.com], resources: [nodepools], verbs: [get, list, watch]}
  - kind: ClusterRole
    metadata: {name: "nimbus:node-pool-editor"}
    rules:
      - apiGroups: [compute.coreweave.com]
        resources: [nodepools, nodepools/scale]
        verbs: [get, list, watch, create, update, patch, delete]
