# Objects of the kinds that the examples have none of.
- kind: DPU
  metadata:
    annotations: {nimbus.dev/probes: '{"a": {"port": "eth0", "to": "10.10.0.3"}}'}
  spec:
    {machine: m, zone: z, vtep: 100.64.0.1, asn: 65001, routeTargetAsn: 65000, internet: {vni: 9},
     withdrawals: [{block: {address: 203.0.113.128, ports: 1024-2023}, since: 1}]}
  status: {appliedGeneration: 1, uplinks: [{name: p0, up: true}], answers: {a: "{}"}}
- kind: Membership
  spec:
    vpc: {namespace: acme, name: training}
    members: |
      100.64.0.1 10.10.0.0/31 fd00::/64
      100.64.0.2 10.10.0.2/31 0909090909090909090909090909090909090909090909090909090909090909
    natHolders: [{vtep: 100.64.0.1, address: 203.0.113.128, ports: 1024-2023}]
- kind: RuleSet
  spec: {name: web, ingress: [{action: Allow, from: [10.0.0.0/8], protocol: TCP, ports: [80]}]}
- kind: Trace
  spec: {attachment: web, to: 10.10.0.3}
  status: {steps: [{stage: route}]}
- kind: Node
  spec: {podCIDRs: [10.1.0.0/24], taints: [{key: k, value: v, effect: NoSchedule}]}
  status:
    addresses: [{type: InternalIP, address: 10.0.0.1}]
    allocatable: {cpu: 500m, memory: 2Gi, pods: 110}
    nodeInfo: {bootID: b}
    conditions: [{type: Ready, status: "True", reason: r, lastTransitionTime: "2030-01-02T03:04:05Z"}]
- kind: Pod
  metadata: {deletionTimestamp: "2030-01-02T03:04:05Z", ownerReferences: [{kind: DaemonSet}]}
  spec:
    initContainers: [{restartPolicy: Always, resources: {requests: {cpu: "1e3"}}}]
    containers: [{resources: {requests: {memory: 1.5Gi}}}]
    tolerations: [{key: k, operator: Exists}]
    nodeSelector: {a: b}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Gt, values: ["1"]}]}]
  status: {phase: Pending, conditions: [{type: PodScheduled, reason: Unschedulable}]}
- kind: Lease
  spec: {holderIdentity: a, leaseDurationSeconds: 40, renewTime: "2030-01-02T03:04:05.000006Z"}
- kind: Secret
  data: {username: YWRtaW4=}
- kind: CertificateSigningRequest
  spec: {username: u, signerName: s, request: YWRtaW4=, usages: [client auth]}
  status: {conditions: [{type: Approved}], certificate: YWRtaW4=}
- {kind: Recovery, spec: {proceed: false}}
- kind: NodeImage
  spec:
    kernel: {url: "https://a/b", sha256: "0000000000000000000000000000000000000000000000000000000000000000"}
    image: {url: "https://a/c", sha256: "0000000000000000000000000000000000000000000000000000000000000000"}
- kind: AddressRecord
  spec:
    zone: a
    prefix: 203.0.113.128/32
    grants:
      - {tenant: a, tenantUid: b, holder: c, prefix: 203.0.113.128/32, ports: 1024-5055, from: "2030-01-02T03:04:05Z", until: "2030-01-02T03:04:06Z"}
- kind: ResourceQuota
  metadata: {annotations: {nimbus.dev/defaults: '{"count/vpcs.nimbus.dev": 64}'}}
  spec: {hard: {count/vpcs.nimbus.dev: 1k}}
- {kind: Attestation, spec: {baseline: [{pcr: 7, sha256: "00", component: db}]}}
- kind: Job
  status: {conditions: [{type: Failed, status: "True", reason: PodFailurePolicy, message: m}]}
- {kind: ConsoleSession, spec: {machine: m, secretDigest: "00"}}
- {kind: DataplaneRollout, spec: {zone: z}}
- kind: DirectConnect
  spec:
    {vpc: a, edge: e, port: dc0, mac: "02:00:00:00:fe:00", routerAsn: 64512, importPrefixes: [172.20.0.0/16],
     addresses: [{address: 172.31.0.1, subnet: 172.31.0.0/31, gateway: 172.31.0.0}]}
- {kind: MachineOrder, spec: {instanceType: t, vpc: a}}
- {kind: Maintenance, spec: {zone: z, rack: r}}
- {kind: PowerRequest, spec: {machine: m, action: Cycle}}
- {kind: Tenant, spec: {admins: [{kind: Group, name: a}]}}
- {kind: UsageRecord, spec: {month: "2030-01-01T00:00:00Z", countedUntil: "2030-01-02T03:04:05Z"}}
- {kind: VPCPeering, spec: {vpc: a, peer: {namespace: b, vpc: c}}}
