# Leases do not queue behind other requests. A leader whose renewal waited for its own lists and
# writes would step down, and then list everything again.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: nimbus-leader-election}
spec:
  matchingPrecedence: 250
  priorityLevelConfiguration: {name: leader-election}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {name: nimbus-controller, namespace: nimbus-system}}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch], namespaces: [nimbus-system]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: nimbus-heartbeats}
spec:
  matchingPrecedence: 450
  priorityLevelConfiguration: {name: node-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: Group, group: {name: "system:authenticated"}}]
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch], namespaces: [nimbus-dpu-leases]}
---
# Tenants' writes run a few at a time, and each Namespace gets its turn. Otherwise one tenant's many
# requests would crowd everyone else's off the API server's CPUs. A share is 3 of its 600 seats.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: nimbus-tenants}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 1
    lendablePercent: 0
    borrowingLimitPercent: 0
    limitResponse: {type: Queue, queuing: {queues: 128, handSize: 2, queueLengthLimit: 100}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: nimbus-tenants}
spec:
  matchingPrecedence: 8000
  priorityLevelConfiguration: {name: nimbus-tenants}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects: [{kind: Group, group: {name: "system:authenticated"}}]
      resourceRules:
        - {apiGroups: [nimbus.dev], resources: ["*"], verbs: [create, update, patch, delete, deletecollection], namespaces: ["*"]}
---
# The controller writes tenants' objects too, and does not wait among them.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: nimbus-controller}
spec:
  matchingPrecedence: 7900
  priorityLevelConfiguration: {name: workload-low}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {name: nimbus-controller, namespace: nimbus-system}}
      resourceRules:
        - {apiGroups: [nimbus.dev], resources: ["*"], verbs: ["*"], namespaces: ["*"]}
