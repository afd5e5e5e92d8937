apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zones.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: Zone, plural: zones, singular: zone, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: VTEPs, type: string, jsonPath: '.spec.vtepPrefix'}
        - {name: MTU, type: integer, jsonPath: '.spec.mtu'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            An availability zone, with one fabric. Its name is in lower case; other objects may
            refer to it in any case.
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
              required: [dpuAsns, routeTargetAsn, vnis, vtepPrefix]
              x-kubernetes-validations:
                - rule: >-
                    !has(self.internet)
                    || self.internet.vni < self.vnis.first || self.internet.vni > self.vnis.last
                  fieldPath: .internet.vni
                  message: is within vnis, which are for VPCs; choose one outside them
              properties:
                dpuAsns:
                  description: The AS numbers that DPUs are given, one each. It can only grow upwards.
                  type: object
                  required: [first, last]
                  x-kubernetes-validations:
                    - rule: self.first <= self.last
                      message: first is above last; swap them
                    - rule: self.first == oldSelf.first && self.last >= oldSelf.last
                      message: DPUs hold these numbers; only raise last
                  properties:
                    first: {type: integer, format: int64, minimum: 1, maximum: 4294967294, description: The lowest.}
                    last: {type: integer, format: int64, minimum: 1, maximum: 4294967294, description: The highest.}
                routeTargetAsn:
                  description: A VPC's route target is this number and its VNI. It cannot be changed.
                  type: integer
                  minimum: 1
                  maximum: 65535
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed, as every DPU must agree on it; create another Zone
                vnis:
                  description: The VXLAN identifiers that new VPCs are given.
                  type: object
                  required: [first, last]
                  x-kubernetes-validations:
                    - rule: self.first <= self.last
                      message: first is above last; swap them
                  properties:
                    first: {type: integer, format: int64, minimum: 1, maximum: 16777215, description: The lowest.}
                    last: {type: integer, format: int64, minimum: 1, maximum: 16777215, description: The highest.}
                vtepPrefix:
                  description: The IPv4 prefix of the DPUs' tunnel addresses. It can only grow upwards.
                  type: string
                  maxLength: 18
                  x-kubernetes-validations:
                    - rule: isCIDR(self)
                      message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                    - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                      message: has host bits set; clear them, as in 10.0.0.0/24
                    - rule: >-
                        !isCIDR(self) || (cidr(self).ip().family() == 4
                        && cidr(self).ip().isGlobalUnicast())
                      message: must be a unicast IPv4 prefix, such as 100.64.0.0/16
                    - rule: >-
                        !isCIDR(self) || (cidr(self).containsCIDR(oldSelf)
                        && cidr(self).ip() == cidr(oldSelf).ip())
                      message: DPUs hold these addresses; only shorten its length
                mtu:
                  description: The MTU of hosts. The fabric's must be at least 50 more.
                  type: integer
                  minimum: @min_mtu@
                  maximum: @max_mtu@
                  default: 1500
                defaultHostPrefix:
                  description: The PRIMARY prefix of new VPCs that give none.
                  type: string
                  maxLength: 43
                  default: 10.176.192.0/18
                  x-kubernetes-validations:
                    - rule: isCIDR(self)
                      message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                    - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                      message: has host bits set; clear them, as in 10.0.0.0/24
                    - rule: >-
                        !isCIDR(self) || !(cidr('100.64.0.0/10').containsCIDR(self)
                        || cidr(self).containsIP('100.64.0.0'))
                      message: 100.64.0.0/10 is reserved for the platform; choose a range outside it
                    - rule: >-
                        !isCIDR(self) || ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3',
                        '::/80', 'fe80::/10', 'ff00::/8'].all(r,
                        !cidr(r).containsCIDR(self) && !cidr(self).containsIP(cidr(r).ip()))
                      message: >-
                        overlaps a loopback, link-local, multicast or reserved range; choose a
                        unicast one such as 10.0.0.0/16
                primaryPrefixLength:
                  description: The IPv4 subnet of a host and its gateway; 30 for firmware that fails on 31.
                  type: integer
                  enum: [30, 31]
                  default: 31
                leaseSeconds:
                  description: How long DHCP leases last.
                  type: integer
                  minimum: @min_lease_seconds@
                  maximum: @max_lease_seconds@
                  default: 3600
                dataplane:
                  description: Overrides for every data plane's platform config. A change restarts them.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.cpus) || self.cpus.size() == self.?workers.orValue(1)"
                      fieldPath: .cpus
                      message: list one CPU for each worker
                  properties:
                    workers: {type: integer, minimum: 1, maximum: @max_workers@, description: Forwarding threads.}
                    cpus:
                      description: The CPU of each worker.
                      type: array
                      maxItems: @max_workers@
                      items: {type: integer, minimum: 0, maximum: @max_cpu@}
                    flows: {type: integer, minimum: @min_flows@, maximum: @max_flows@, description: The size of the flow table.}
                    repliesPerSecond: {type: integer, minimum: @min_replies_per_second@, maximum: @max_replies_per_second@, description: The gateway's limit for a port.}
                rollout:
                  description: How changes of mtu, leaseSeconds and dataplane reach Machines.
                  type: object
                  properties:
                    maxUnavailable:
                      description: How many Machines may be taking it at once, after the first has passed.
                      type: integer
                      minimum: 1
                      maximum: 10000
                      default: 1
                    paused: {type: boolean, description: No further Machine begins while this is true.}
                    attempt:
                      description: Raise it to go on after a failure, as `nimbus rollout resume` does.
                      type: integer
                      minimum: 0
                      maximum: 1000000
                region: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$', description: "Such as US-EAST-04; by default, its name less the last letter."}
                instanceTypes:
                  description: What differs between its kinds of server.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, maxLength: 63, description: As in a Machine's instanceType.}
                      architecture: {type: string, enum: [amd64, arm64], default: amd64, description: Its CPUs'.}
                      resources:
                        description: What Pods can have of one, such as cpu and nvidia.com/gpu. The autoscaler grows from zero by this.
                        type: object
                        maxProperties: 64
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                          minimum: 0
                          maxLength: 32
                          pattern: '^[0-9]+([.][0-9]+)?([mkMGTPE]|[KMGTPE]i)?$'
                      labels:
                        description: Kept on its Nodes, and known to the autoscaler before there is one, such as nvidia.com/gpu.product.
                        type: object
                        maxProperties: 64
                        additionalProperties: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$'}
                      diskless: {type: boolean, description: "Whether it has no drives. Otherwise, erasing fails if the BMC lists none."}
                      dpuSettings:
                        description: BIOS attributes that its DPUs need for their workload.
                        type: object
                        maxProperties: 64
                        additionalProperties: {type: string, maxLength: 200}
                        default: {}
                        x-kubernetes-validations:
                          - rule: self == oldSelf
                            message: >-
                              would cordon all its Nodes at once; add another instance type, and
                              move Machines to it a few at a time
                lifecycle:
                  description: How Machines that have BMCs are onboarded and checked.
                  type: object
                  required: [onboardingCluster, image]
                  properties:
                    onboardingCluster: {type: string, maxLength: 63, description: The Cluster in nimbus-system that spares are Nodes of.}
                    image: {type: string, maxLength: 63, description: The NodeImage that hosts boot unless another is named.}
                    technician: {type: boolean, description: Whether Onboard waits for `nimbus machine certify`.}
                    secureBoot:
                      description: Whether hosts and DPUs must have it on.
                      type: boolean
                      default: true
                      x-kubernetes-validations:
                        - rule: "!self || oldSelf"
                          message: would send every Machine to triage; it can only be turned off
                    tests:
                      description: Jobs that must all succeed on a new Node, one after another.
                      type: array
                      maxItems: 32
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, job]
                        properties:
                          name: {type: string, maxLength: 50, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', description: Begins its Jobs' names.}
                          job:
                            description: A Job's spec. Nimbus names the Node, and by default allows no retry.
                            type: object
                            required: [template]
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              template:
                                description: Its Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                    timers:
                      description: Periods, and the deadlines of steps.
                      type: object
                      properties:
                        checkSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 60, description: Between readings of the BMCs.}
                        proofSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 60, description: For which every DPU must have forwarded without a break.}
                        seatrialSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 3600, description: Of Seatrial.}
                        graceSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 300, description: Before a lost Node is rebooted or new settings are taken back.}
                        bmcSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 600, description: For a change of power or settings.}
                        flashSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 3600, description: For a flash or an erasure.}
                        bootSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 1200, description: For a host or DPU to come up.}
                        testSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 90000, description: For all the tests.}
                        certifySeconds: {type: integer, minimum: 1, maximum: 31536000, default: 604800, description: For cabling and the technician.}
                        drainSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 300, description: For Pods to leave.}
                        rebootDrainSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 180, description: For Pods to leave before a reboot.}
                        triageSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 3600, description: For which a Node that a fault sent to triage counts against its pool's limit.}
                        repeatSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 86400, description: Within which a third flap or fault means triage.}
                healthRules:
                  description: What is done about Node conditions. The first that matches goes before the usual response.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    properties:
                      condition: {type: string, maxLength: 316, description: The type of a True condition. A rule with none matches nothing.}
                      response:
                        description: Reboot and Triage wait for the Node to be idle.
                        type: string
                        enum: [Ignore, Cordon, Reboot, RebootNow, Triage, TriageNow]
                        default: Cordon
                registryMirror:
                  description: Nodes pull images through this, from their next boot. List it among serviceEndpoints too.
                  type: string
                  maxLength: 2048
                  x-kubernetes-validations:
                    - rule: self.matches('^https?://[!-~]+$')
                      message: not a URL; write one that starts with http:// or https://
                foreignVteps:
                  description: Up to 256 EVPN routers that Nimbus does not run, each admitted to a VPC.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [namespace, vpc, vtep, prefixes]
                    properties:
                      namespace: {type: string, maxLength: 63, description: The VPC's namespace.}
                      vpc: {type: string, maxLength: 30, description: The VPC's name.}
                      vtep:
                        description: Its IPv4 tunnel address.
                        type: string
                        maxLength: 15
                        x-kubernetes-validations:
                          - rule: isIP(self) && ip(self).family() == 4 && ip(self).isGlobalUnicast()
                            message: not a unicast IPv4 address; write one such as 192.0.2.1
                      prefixes:
                        description: What it may announce and send from; up to 64 prefixes.
                        type: array
                        maxItems: 64
                        items:
                          type: string
                          maxLength: 43
                          x-kubernetes-validations:
                            - rule: isCIDR(self)
                              message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                            - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                              message: has host bits set; clear them, as in 10.0.0.0/24
                internet:
                  description: How its VPCs reach the Internet. Without it, they do not.
                  type: object
                  required: [vni, borders]
                  x-kubernetes-validations:
                    - rule: >-
                        !has(self.publicPool) || !has(self.natPool) || self.publicPool.all(a, self.natPool.all(b,
                        !isCIDR(a) || !isCIDR(b) || !(cidr(a).containsCIDR(b) || cidr(b).containsCIDR(a))))
                      fieldPath: .natPool
                      message: overlaps publicPool; give each its own addresses
                  properties:
                    vni:
                      description: The VXLAN identifier that DPUs and borders share.
                      type: integer
                      minimum: 1
                      maximum: 16777215
                    mtu:
                      description: The largest packet that is sent towards the Internet.
                      type: integer
                      minimum: @min_mtu@
                      maximum: @max_mtu@
                      default: 1500
                    publicPool:
                      <<: &ipv4-pool
                        type: array
                        maxItems: 16
                        items:
                          type: string
                          maxLength: 43
                          x-kubernetes-validations:
                            - rule: >-
                                isCIDR(self) && cidr(self) == cidr(self).masked()
                                && cidr(self).ip().family() == 4 && cidr(self).ip().isGlobalUnicast()
                              message: not a unicast IPv4 prefix with its host bits clear; write one such as 192.0.2.0/25
                      description: The addresses that PublicIPs are given.
                    natPool:
                      <<: *ipv4-pool
                      description: The addresses that attachments share for their outbound connections.
                    natPortsPerNode:
                      description: >-
                        The size of new NAT blocks. An address has 64,512 ports, and 64 holders at most.
                      type: integer
                      minimum: 64
                      maximum: @max_nat_ports@
                      default: 4032
                    restSeconds:
                      description: >-
                        For how long a public address or IPv6 prefix that a tenant has given up goes to no
                        other tenant. A NAT block is kept back for 300 s at most.
                      type: integer
                      minimum: 0
                      maximum: 31536000
                      default: 3600
                    ipv6Pool:
                      description: A VPC's host prefix that lies within these is public, and is not translated.
                      type: array
                      maxItems: 16
                      items:
                        type: string
                        maxLength: 43
                        x-kubernetes-validations:
                          - rule: >-
                              isCIDR(self) && cidr(self) == cidr(self).masked()
                              && cidr(self).ip().family() == 6 && cidr(self).ip().isGlobalUnicast()
                            message: not a unicast IPv6 prefix with its host bits clear; write one such as 2001:db8::/32
                    borders:
                      description: The routers between that VNI and the Internet. They keep no flow state.
                      type: array
                      minItems: 1
                      maxItems: 16
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, vtep]
                        properties:
                          name:
                            description: For an edge, also the name of its DPU object.
                            type: string
                            maxLength: 63
                            pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                          vtep:
                            description: Its IPv4 tunnel address.
                            type: string
                            maxLength: 15
                            x-kubernetes-validations:
                              - rule: isIP(self) && ip(self).family() == 4 && ip(self).isGlobalUnicast()
                                message: not a unicast IPv4 address; write one such as 192.0.2.1
                          edge:
                            description: Set if it is a Nimbus data plane and operator, and not another router.
                            type: object
                            required: [asn, link]
                            properties:
                              asn: {type: integer, format: int64, minimum: 1, maximum: 4294967294, description: Its AS number.}
                              link:
                                description: Its link to the next router, which sends it the pools.
                                type: object
                                required: [port, mac, addresses]
                                properties:
                                  port: {type: string, maxLength: 15, description: A host port of its data plane.}
                                  mac:
                                    description: The router's MAC address.
                                    type: string
                                    pattern: '^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$'
                                  addresses:
                                    description: One of each family at most.
                                    type: array
                                    minItems: 1
                                    maxItems: 2
                                    items:
                                      type: object
                                      required: [address, subnet, gateway]
                                      x-kubernetes-validations:
                                        - rule: >-
                                            isCIDR(self.subnet) && isIP(self.address) && isIP(self.gateway)
                                            && cidr(self.subnet) == cidr(self.subnet).masked()
                                            && cidr(self.subnet).containsIP(self.address)
                                            && cidr(self.subnet).containsIP(self.gateway)
                                            && self.address != self.gateway
                                          message: needs a subnet, and two different addresses within it
                                      properties:
                                        address: {type: string, maxLength: 45, description: The router's.}
                                        subnet: {type: string, maxLength: 43, description: The link's.}
                                        gateway: {type: string, maxLength: 45, description: The edge's.}
                serviceEndpoints:
                  description: What every host can reach whatever its policies say, such as DNS and a registry. Those on port 53 are the resolvers of VPCs that name none, by UDP and TCP.
                  type: array
                  maxItems: @max_service_endpoints@
                  items:
                    type: object
                    required: [name, to]
                    x-kubernetes-validations:
                      - rule: "!has(self.ports) || (has(self.protocol) && self.protocol in ['TCP', 'UDP', 'SCTP'])"
                        fieldPath: .ports
                        message: only TCP, UDP and SCTP have ports; set protocol
                    properties:
                      name: {type: string, maxLength: 63, description: What traces call it.}
                      to:
                        description: Its addresses, as prefixes.
                        type: array
                        minItems: 1
                        maxItems: 16
                        items:
                          type: string
                          maxLength: 43
                          x-kubernetes-validations:
                            - rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                              message: not a prefix with its host bits clear; write one such as 10.0.0.0/24 or fd00::1/128
                      protocol:
                        description: ICMP covers ICMPv6 too. Any if absent.
                        type: string
                        enum: [TCP, UDP, SCTP, ICMP, Any]
                      ports:
                        description: Destination ports, as 443 or "8000-8100"; all of them if absent.
                        type: array
                        minItems: 1
                        maxItems: 32
                        items:
                          x-kubernetes-int-or-string: true
                          minimum: 1
                          maximum: 65535
                          maxLength: 11
                          pattern: '^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$'
                          x-kubernetes-validations:
                            - rule: >-
                                type(self) == int || !self.matches('^[0-9]+(-[0-9]+)?$')
                                || int(self.substring(self.indexOf('-') + 1)) <= 65535
                              message: the highest port is 65535
                            - rule: >-
                                type(self) == int || !self.matches('^[0-9]+-[0-9]+$')
                                || int(self.find('[0-9]+')) <= int(self.substring(self.indexOf('-') + 1))
                              message: the range runs backwards; put the lower port first
            status:
              description: What has been observed.
              type: object
              properties:
                foreignVtepTenants:
                  description: By item of spec.foreignVteps, the UID of the Namespace that it was first seen to name.
                  type: object
                  additionalProperties: {type: string}
                rollout:
                  description: How far the newest change has got.
                  type: object
                  properties:
                    machines: {type: integer, description: Those in service that it concerns.}
                    updated: {type: integer, description: Those that have it.}
                    updating: {type: integer, description: Those that are taking it.}
                    proven:
                      description: The newest that a canary has passed with. New Machines get this.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    previous:
                      description: What was proven before that.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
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
