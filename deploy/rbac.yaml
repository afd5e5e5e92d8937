# Who may do what. The controller makes a role nimbus:dpu:NAME for each DPU's operator.
apiVersion: v1
kind: Namespace
metadata: {name: nimbus-system}
---
apiVersion: v1
kind: Namespace
metadata: {name: nimbus-dpu-leases}
---
# The control planes of hosted Clusters.
apiVersion: v1
kind: Namespace
metadata:
  name: nimbus-hosting
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# A Tenant's admins get this in its Namespace. policies.yaml limits the Clusters that they write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "nimbus:tenant"}
rules:
  - apiGroups: [nimbus.dev]
    resources: [clusters, machineorders, vpcs, vpcattachments, vpcpeerings, firewallpolicies, publicips, traces]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [nimbus.dev]
    resources: [consolesessions, powerrequests]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [nimbus.dev]
    resources: [attestations, directconnects, usagerecords]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [nimbus-machines]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "nimbus:tenant-viewer"}
rules:
  - apiGroups: [nimbus.dev]
    resources:
      [attestations, clusters, directconnects, machineorders, powerrequests, usagerecords, vpcs,
       vpcattachments, vpcpeerings, firewallpolicies, publicips]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [nimbus-machines]
    verbs: [get]
---
# So that `nimbus status` can tell a tenant when no controller runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "nimbus:leader-viewer", namespace: nimbus-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [nimbus-controller]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "nimbus:leader-viewer", namespace: nimbus-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nimbus:leader-viewer"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nimbus-controller, namespace: nimbus-system}
---
# Without `escalate` and `bind`, the API server would read every DPU's binding from etcd at each
# write of a role. policies.yaml limits what the controller may grant instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "nimbus:controller"}
rules:
  - apiGroups: [nimbus.dev]
    resources: [zones, fabrics, firewallpolicies, nodeimages, firmwarebaselines, machineorders, dataplanerollouts]
    verbs: [get, list, watch]
  - apiGroups: [nimbus.dev]
    resources: [tenants, machines, maintenances, clusters, vpcpeerings, directconnects, publicips]
    verbs: [get, list, watch, patch]
  - apiGroups: [nimbus.dev]
    resources: [vpcs, usagerecords]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [nimbus.dev]
    resources: [traces, powerrequests]
    verbs: [get, list, watch, delete]
  - apiGroups: [nimbus.dev]
    resources: [attestations]
    verbs: [get, create, patch, delete]
  - apiGroups: [nimbus.dev]
    resources: [dpus, memberships, rulesets, vpcattachments, recoveries, addressrecords]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [nimbus.dev]
    resources:
      - tenants/status
      - machineorders/status
      - powerrequests/status
      - dataplanerollouts/status
      - maintenances/status
      - zones/status
      - fabrics/status
      - machines/status
      - clusters/status
      - nodeimages/status
      - firmwarebaselines/status
      - vpcs/status
      - vpcattachments/status
      - vpcpeerings/status
      - directconnects/status
      - firewallpolicies/status
      - publicips/status
      - traces/status
      - recoveries/status
      - rulesets/status
    verbs: [patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [get, list, watch, create, patch, delete, escalate, bind]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]  # Those of Tenants. policies.yaml keeps it from the others.
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]  # What each tenant is shown of its Machines.
    resourceNames: [nimbus-machines]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [patch]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "nimbus:controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:controller"}
subjects:
  - {kind: ServiceAccount, name: nimbus-controller, namespace: nimbus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "nimbus:controller", namespace: nimbus-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [nimbus-problems]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [secrets]  # Of BMCs, Clusters and Fabrics. policies.yaml limits what it writes.
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "nimbus:controller", namespace: nimbus-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nimbus:controller"}
subjects:
  - {kind: ServiceAccount, name: nimbus-controller, namespace: nimbus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "nimbus:controller", namespace: nimbus-dpu-leases}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, patch, delete, escalate, bind]
  - apiGroups: [""]
    resources: [secrets]  # Each host's cloud-init data.
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "nimbus:controller", namespace: nimbus-dpu-leases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nimbus:controller"}
subjects:
  - {kind: ServiceAccount, name: nimbus-controller, namespace: nimbus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "nimbus:controller", namespace: nimbus-hosting}
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims, secrets, services, services/status]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "nimbus:controller", namespace: nimbus-hosting}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nimbus:controller"}
subjects:
  - {kind: ServiceAccount, name: nimbus-controller, namespace: nimbus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "nimbus:controller", namespace: kube-system}
rules:
  - apiGroups: [""]
    resources: [secrets]  # The tokens that DPUs enrol with.
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "nimbus:controller", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nimbus:controller"}
subjects:
  - {kind: ServiceAccount, name: nimbus-controller, namespace: nimbus-system}
---
# All that such a token allows is to ask for a certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "nimbus:enrol"}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "nimbus:enrol"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:enrol"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:nimbus-dpus"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nimbus-console, namespace: nimbus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "nimbus:console"}
rules:
  - apiGroups: [nimbus.dev]
    resources: [machines]  # It notes the last lines of a boot that is overdue.
    verbs: [list, watch, patch]
  - apiGroups: [nimbus.dev]
    resources: [zones]
    verbs: [list, watch]
  - apiGroups: [nimbus.dev]
    resources: [consolesessions]
    verbs: [get, list, watch, delete]
  - apiGroups: [nimbus.dev]
    resources: [consolesessions/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]  # A user who is removed is cut off.
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "nimbus:console"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:console"}
subjects:
  - {kind: ServiceAccount, name: nimbus-console, namespace: nimbus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "nimbus:console", namespace: nimbus-system}
rules:
  - apiGroups: [""]
    resources: [secrets]  # Of BMCs.
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "nimbus:console", namespace: nimbus-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nimbus:console"}
subjects:
  - {kind: ServiceAccount, name: nimbus-console, namespace: nimbus-system}
