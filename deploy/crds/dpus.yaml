apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dpus.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: DPU, plural: dpus, singular: dpu, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Role, type: string, jsonPath: '.spec.role'}
        - {name: Machine, type: string, jsonPath: '.spec.machine'}
        - {name: VTEP, type: string, jsonPath: '.spec.vtep'}
        - {name: ASN, type: integer, jsonPath: '.spec.asn'}
        - {name: Applied, type: integer, jsonPath: '.status.appliedGeneration'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            All that one DPU must enforce. The controller alone writes its spec, and that DPU's
            operator alone its status. Deleting it by hand declares that the DPU is switched off,
            and frees all that it held.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              description: What the controller has decided.
              required: [machine, zone, vtep, asn, routeTargetAsn]
              properties:
                role: {type: string, enum: [host, edge], description: Whether it serves a host or is a border.}
                machine: {type: string, description: The Machine that it is in; empty for an edge.}
                zone: {type: string, description: Its Zone.}
                vtep: {type: string, format: ipv4, description: Its tunnel address.}
                asn: {type: integer, format: int64, minimum: 1, maximum: 4294967294, description: Its AS number.}
                routeTargetAsn: {type: integer, minimum: 1, maximum: 65535, description: The Zone's.}
                retired: {type: boolean, description: "No Machine or Zone lists it, so it is to leave the fabric."}
                bindings:
                  description: Its attachments, and the record of the interfaces and addresses they hold.
                  type: array
                  maxItems: @max_host_ports@
                  items:
                    type: object
                    required: [attachment, attachmentUid, vpcUid, vpcGeneration, since, vpc]
                    properties:
                      attachment:
                        description: The VPCAttachment.
                        type: object
                        required: [namespace, name]
                        properties:
                          namespace: {type: string, description: Its namespace.}
                          name: {type: string, description: Its name.}
                      attachmentUid: {type: string, description: The VPCAttachment's UID.}
                      vpcUid: {type: string, description: The VPC's UID.}
                      vpcGeneration: {type: integer, format: int64, description: Of the VPC as given here.}
                      since:
                        description: This object's generation when this item last changed.
                        type: integer
                        format: int64
                      releasing:
                        description: It is to be removed, and stays listed until the DPU confirms that.
                        type: boolean
                      pendingNat:
                        description: A NAT block that it gets once the other DPUs on that address know of it.
                        type: object
                        required: [block, since]
                        properties:
                          block: &block
                            description: The block.
                            type: object
                            required: [address, ports]
                            properties:
                              address: {type: string, format: ipv4, description: The public address.}
                              ports: {type: string, description: The range of its ports.}
                          since: {type: string, format: date-time, description: When it was reserved.}
                      vpc:
                        description: The VPC with its one interface, as in the data plane's config.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                internet:
                  description: Its Zone's public VNI, as in the data plane's config.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                network:
                  description: The Zone's mtu, leaseSeconds and dataplane, as rolled out to its Machine.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                boot:
                  description: The files to serve its host, the MACs of its interfaces, and a digest of the cloud-init data.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                settledKey:
                  description: A public key of its own that all its peers know, so that it may send with it.
                  type: string
                  pattern: '^[0-9a-f]{64}$'
                withdrawals:
                  description: Public addresses and ports that it holds until it confirms giving them up.
                  type: array
                  items:
                    type: object
                    required: [block, since]
                    properties:
                      block: *block
                      since: {type: integer, format: int64, description: The generation to confirm.}
            status:
              description: What has been observed.
              type: object
              properties:
                appliedGeneration:
                  description: The generation that the data plane reports in force.
                  type: integer
                  format: int64
                configLevel: {type: integer, minimum: 1, maximum: 65535, description: "The newest level of config that its operator and data plane both know; 1 if absent. It is asked for nothing newer."}
                lostState: {type: string, maxLength: @max_problem_bytes@, description: What its data plane had saved and could not take up when it started.}
                natHolders:
                  description: By NAT address, a digest of the holders that it has put in force.
                  type: object
                  maxProperties: @max_host_ports@
                  additionalProperties: {type: string, maxLength: 16}
                ahead: {type: boolean, description: It keeps a config that is newer than what it is told.}
                publicAddresses:
                  description: While it is ahead, the public addresses that it has in force, so that they can be recorded.
                  type: array
                  items:
                    type: object
                    required: [port, prefix]
                    properties:
                      port: {type: string, maxLength: 63, description: The host's port that has it.}
                      prefix: {type: string, maxLength: 43, description: An IPv4 address or an IPv6 block.}
                      ports: {type: string, maxLength: 11, description: "Of a NAT block, its range."}
                rollCall: {type: string, maxLength: 64, description: "The annotation nimbus.dev/recovery, once it has answered that."}
                run: {type: string, maxLength: 32, description: Changes whenever its data plane starts.}
                enrolment: {type: string, maxLength: 32, description: The id of the token that its bundle came with.}
                boot: {type: string, maxLength: 32, description: A digest of what it serves its host.}
                bootProblem: {type: string, maxLength: @max_problem_bytes@, description: Why it serves nothing.}
                bootRefused: {type: boolean, description: Whether the image itself is at fault.}
                bootStage:
                  description: The furthest that its host has got since that was first served.
                  type: string
                  enum: [NoDHCP, DHCPAnswered, LoaderFetched, KernelFetched, KernelRefused, RootFetched, SeedFetched, NoKubelet]
                awaitsSeed: {type: boolean, description: Whether its host is asking for cloud-init data that is not being served.}
                portVpcs:
                  description: By host port, the VPC that the data plane has it in.
                  type: object
                  maxProperties: @max_host_ports@
                  additionalProperties: {type: string, maxLength: 200}
                dataplane:
                  description: Those of the Zone's dataplane settings that it runs with.
                  type: object
                  properties:
                    workers: {type: integer, minimum: 1, maximum: @max_workers@, description: Forwarding threads.}
                    cpus: {type: array, maxItems: @max_workers@, items: {type: integer, minimum: 0, maximum: @max_cpu@}, description: Their CPUs.}
                    flows: {type: integer, minimum: @min_flows@, maximum: @max_flows@, description: The size of the flow table.}
                    repliesPerSecond: {type: integer, minimum: @min_replies_per_second@, maximum: @max_replies_per_second@, description: The gateway's limit for a port.}
                  x-kubernetes-validations:
                    - rule: "!has(self.cpus) || self.cpus.size() == self.?workers.orValue(1)"
                      message: list one CPU for each worker
                uplinks:
                  description: Its links to the switches.
                  type: array
                  maxItems: @max_uplinks@
                  items:
                    type: object
                    required: [name, up]
                    properties:
                      name: {type: string, maxLength: 15, description: The interface.}
                      up: {type: boolean, description: Whether its BGP session is established.}
                      flapping: {type: boolean, description: Whether it keeps losing its carrier.}
                upgrade:
                  description: The last upgrade of its data plane.
                  type: object
                  required: [id, state]
                  properties:
                    id: {type: string, maxLength: @max_upgrade_id@, description: From the annotation nimbus.dev/upgrade.}
                    state: {type: string, enum: [Running, Done, Failed], description: How it stands.}
                    problem: {type: string, maxLength: @max_problem_bytes@, description: Why the old one has carried on.}
                    pauseMicroseconds: {type: integer, format: int64, minimum: 0, maximum: @max_pause_microseconds@, description: How long neither was forwarding.}
                shortages:
                  description: By host port, why it is refusing new flows.
                  type: object
                  maxProperties: @max_host_ports@
                  additionalProperties: {type: string, enum: [NatPortsExhausted, FlowTableFull]}
                natDemand:
                  description: By host port, whether it needs another NAT block, or has one to spare.
                  type: object
                  maxProperties: @max_host_ports@
                  additionalProperties: {type: string, enum: [More, Fewer]}
                publicKeys:
                  description: Its X25519 public key; during a rotation, the old one and the new.
                  type: array
                  maxItems: @max_public_keys@
                  items: {type: string, pattern: '^[0-9a-f]{64}$'}
                keysInForce:
                  description: By an encrypted VPC's UID, a digest of the peers' keys that it has put in force.
                  type: object
                  maxProperties: @max_host_ports@
                  additionalProperties: {type: string, maxLength: 16}
                answers:
                  description: Its answers, in JSON, to the probes of Traces that are under way.
                  type: object
                  maxProperties: @max_probe_answers@
                  additionalProperties: {type: string, maxLength: 65536}
                conditions:
                  description: Holds the Ready condition, whose message says what is wrong and what to do.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, description: The kind of condition.}
                      status: {type: string, enum: ["True", "False", Unknown], description: Whether it holds.}
                      reason: {type: string, description: "Why, in one word."}
                      message: {type: string, description: "Why, for people."}
                      observedGeneration: {type: integer, format: int64, description: The generation it is about.}
                      lastTransitionTime: {type: string, format: date-time, description: When status last changed.}
