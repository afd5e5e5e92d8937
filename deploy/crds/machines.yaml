apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: Machine, plural: machines, singular: machine, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Zone, type: string, jsonPath: '.spec.zone'}
        - {name: Type, type: string, jsonPath: '.spec.instanceType'}
        - {name: Tenant, type: string, jsonPath: '.spec.tenant'}
        - {name: Cluster, type: string, jsonPath: '.spec.cluster'}
        - {name: Pool, type: string, jsonPath: '.spec.pool.name'}
        - {name: State, type: string, jsonPath: '.status.state'}
        - {name: Step, type: string, jsonPath: '.status.steps[0].action'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            A bare-metal server and its DPUs. Given BMCs, Nimbus takes it from first power-on to a
            tenant and back. Without, someone else boots it, and Nimbus only connects it.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              description: What the platform team declares.
              required: [zone, dpus]
              x-kubernetes-validations:
                - rule: self.dpus.all(dpu, has(dpu.bmc) == has(self.bmc))
                  fieldPath: .dpus
                  message: give the host and every DPU a bmc, or none of them
                - rule: has(self.bmc) == has(oldSelf.bmc)
                  fieldPath: .bmc
                  message: cannot be added or removed; delete this Machine and create it anew
                - rule: self.?cluster.orValue('') == '' || (has(self.bmc) && self.?tenant.orValue('') != '')
                  fieldPath: .cluster
                  message: needs a bmc and a tenant; set or clear tenant and cluster together
              properties:
                zone:
                  description: The Zone that it is in, such as US-EAST-04A. Only its letters' case can be changed.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$')
                      message: not a Zone's name; use letters, digits and '-', as in US-EAST-04A
                    - rule: self.lowerAscii() == oldSelf.lowerAscii()
                      message: cannot be changed; delete this object and create it in the other Zone
                instanceType:
                  description: The kind of server, such as gd-8xh100ib-i128.
                  type: string
                  maxLength: 63
                  pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$'
                bmc:
                  description: The host's.
                  type: object
                  required: [address, secret]
                  properties:
                    address: {type: string, maxLength: 300, description: "Its host name or address, with a port if not 443."}
                    secret:
                      description: A Secret in nimbus-system with username, password, and ca.crt or pinned.crt.
                      type: string
                      maxLength: 253
                topology:
                  description: Where it is. Its Node has these as labels.
                  type: object
                  properties:
                    rack: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$', description: Its rack.}
                    flavor: {type: string, enum: [infiniband, roce, none], description: Its backend network.}
                    fabric: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$', description: Of the backend network.}
                    superpod: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$', description: Within the fabric.}
                    leafgroup: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$', description: Within the superpod.}
                    nvlinkDomain: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$', description: Shared by one NVL72 rack.}
                cluster: {type: string, maxLength: 63, description: A Cluster of the tenant to join; bare metal if absent.}
                pool:
                  description: A NodePool's claim on it. The controller writes this, with tenant and cluster.
                  type: object
                  required: [tenant, cluster, name, uid, since]
                  properties:
                    tenant: {type: string, description: The Namespace.}
                    cluster: {type: string, description: The Cluster.}
                    name: {type: string, description: The NodePool.}
                    uid: {type: string, description: Its UID.}
                    generation: {type: integer, format: int64, description: Its generation when this was ordered.}
                    spot: {type: boolean, description: Whether its class is spot.}
                    since: {type: string, format: date-time, description: When this was ordered.}
                    replaces: {type: string, description: The Machine that it was ordered in place of.}
                tenant:
                  description: >-
                    The namespace that holds it, and alone may attach it to VPCs. Changing this
                    or cluster releases it, which erases its drives.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$')
                      message: not a namespace's name; use lower-case letters, digits and '-'
                dpus:
                  description: Its DPUs, up to 8.
                  type: array
                  minItems: 1
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, interfaces]
                    properties:
                      name:
                        description: The name of its DPU object, as given to its operator.
                        type: string
                        maxLength: 63
                        x-kubernetes-validations:
                          - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                            message: not a DPU's name; use lower-case letters, digits and '-'
                      bmc:
                        description: This DPU's.
                        type: object
                        required: [address, secret]
                        properties:
                          address: {type: string, maxLength: 300, description: "Its host name or address, with a port if not 443."}
                          secret:
                            description: A Secret in nimbus-system with username, password, and ca.crt or pinned.crt.
                            type: string
                            maxLength: 253
                      interfaces:
                        description: The host's interfaces on it, up to @max_host_ports@, in the order of their use.
                        type: array
                        minItems: 1
                        maxItems: @max_host_ports@
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items:
                          type: object
                          required: [name, mac]
                          properties:
                            name:
                              description: The name of a host port in the data plane's config.
                              type: string
                              maxLength: 15
                              x-kubernetes-validations:
                                - rule: self.matches('^[A-Za-z0-9_][-._A-Za-z0-9]*$')
                                  message: not an interface's name; write one such as eth0
                            mac:
                              description: The host's MAC address on that port.
                              type: string
                              maxLength: 17
                              x-kubernetes-validations:
                                - rule: >-
                                    self.matches('^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$')
                                    && self != '00:00:00:00:00:00'
                                  message: not a unicast MAC address; write one such as 02:00:00:00:01:00
            status:
              description: What has been observed.
              type: object
              properties:
                state:
                  description: Where it is in its life, such as onboard, ready, production or triage.
                  type: string
                since: {type: string, format: date-time, description: When it entered that state.}
                cause: {type: string, description: Why it did.}
                failedIn: {type: string, description: The state from which it last went to fail.}
                steps:
                  description: What is left to do in this state. The first is under way.
                  type: array
                  items:
                    type: object
                    required: [action]
                    properties:
                      action: {type: string, description: What is done.}
                      dpu: {type: string, description: To which DPU; the host if absent.}
                      component: {type: string, description: To which firmware.}
                progress:
                  description: Of the first step.
                  type: object
                  properties:
                    serial: {type: integer, format: int64, description: Counts the steps begun.}
                    since: {type: string, format: date-time, description: When it began.}
                    message: {type: string, description: What it waits for.}
                    blockedBy: {type: string, description: "What refuses to evict a Pod: DisruptionBudget or ApiServer."}
                    memo: {type: string, description: What a new controller must know so as to do nothing twice.}
                request: {type: string, description: The last nimbus.dev/request that was taken up.}
                claim:
                  description: The Namespace that spec.tenant was first seen to name.
                  type: object
                  properties:
                    tenant: {type: string, description: The Namespace.}
                    tenantUid: {type: string, description: Its UID.}
                    cluster: {type: string, description: The Cluster; none on bare metal.}
                holder:
                  description: Who has its ports.
                  type: object
                  properties:
                    tenant: {type: string, description: The Namespace.}
                    tenantUid: {type: string, description: Its UID.}
                    cluster: {type: string, description: The Cluster; none on bare metal.}
                duty:
                  description: What is to become of its Node.
                  type: object
                  properties:
                    marks: {type: array, items: {type: string}, description: An admin's reasons for a cordon.}
                    faults: {type: array, items: {type: string}, description: The faults that are acted on.}
                    held: {type: array, items: {type: string}, description: Those that its pool's limit holds back.}
                    pending: {type: string, description: The state that it enters once it is idle.}
                    urgent: {type: string, description: The state that it enters now.}
                    removal: {type: string, enum: [WhenIdle, Now], description: When its pool gives it up.}
                    prefill: {type: string, description: How far its replacement has come.}
                    prefillSince: {type: string, format: date-time, description: When that last changed.}
                    sparesFaulty: {type: boolean, description: Whether faults only cordon it.}
                    profile: {type: string, description: The NodeImage that its pool has staged.}
                    flaps: {type: array, items: {type: string, format: date-time}, description: When its links have lately begun to flap.}
                    reboots: {type: array, items: {type: string, format: date-time}, description: When faults have lately rebooted it.}
                loss:
                  description: The pool that last lost it to a fault or a failed boot.
                  type: object
                  properties:
                    tenant: {type: string, description: The Namespace.}
                    cluster: {type: string, description: The Cluster.}
                    poolUid: {type: string, description: The NodePool's UID.}
                    faulty: {type: boolean, description: Whether that was for a fault.}
                    profile: {type: string, description: The NodeImage that it failed to boot.}
                    since: {type: string, format: date-time, description: When.}
                    bootFailures: {type: integer, description: How often in a row it has failed to boot that image.}
                formerPool:
                  description: The pool that it last left for a fault or a failure, until it is next delivered.
                  type: object
                  properties:
                    name: {type: string, description: "The Namespace, Cluster and NodePool."}
                    left: {type: string, format: date-time, description: When.}
                    replacedBy: {type: string, description: The Machine that was ordered in its place.}
                returning:
                  description: The tenant that it comes from, until it is a spare again or is out of service.
                  type: object
                  properties:
                    tenant: {type: string, description: The Namespace.}
                    spot: {type: boolean, description: Whether its class was spot.}
                    suspicion: {type: string, description: The fault or failure for which it is tested again.}
                vacated: {type: string, format: date-time, description: The `since` of the last claim that it has released.}
                boot:
                  description: What its host is being served. It names a token, and holds none.
                  type: object
                  additionalProperties: {type: string}
                dpus:
                  description: By DPU, its enrolment, its user, and since when it has forwarded without a break.
                  type: object
                  additionalProperties: {type: object, additionalProperties: {type: string}}
                certifiedParts:
                  description: The models and serial numbers that it had in Onboard.
                  type: object
                  additionalProperties: {type: string}
                drives:
                  description: The drives that its BMC has listed, by Redfish path. Erasing must find them all.
                  type: object
                  additionalProperties: {type: string}
                profile:
                  description: The firmware and network settings that have been rolled out to it.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                update:
                  description: What it is taking from a rollout.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                failedUpdates:
                  description: By rollout or NodeImage, the last revision that failed on it, and why.
                  type: object
                  additionalProperties: {type: object, additionalProperties: {type: string}}
                conditions:
                  description: Ready, PhaseState, the five checks and HardwareIntegrity.
                  type: array
                  maxItems: 32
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
