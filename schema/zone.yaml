# An availability zone, as the platform team declares it.
includes: [kube/scheduling.h]
uses: [hosting, profile]

types:
  Range:
    rules:
      - rule: self.first <= self.last
        message: first is above last; swap them
    fields:
      first: {type: Asn, required: true, description: The lowest.}
      last: {type: Asn, required: true, description: The highest.}

  VniRange:
    type: Range
    fields: {first: {maximum: 16777215}, last: {maximum: 16777215}}

  Vtep:
    description: Its IPv4 tunnel address.
    type: string
    cpp: Ip4
    maxLength: 15
    rules:
      - rule: isIP(self) && ip(self).family() == 4 && ip(self).isGlobalUnicast()
        message: not a unicast IPv4 address; write one such as 192.0.2.1

  ForeignVtep:
    fields:
      vpc:
        cpp: Name
        embed: true
        fields:
          namespace: {type: string, required: true, maxLength: 63, member: namespace_name, description: The VPC's namespace.}
          vpc: {type: string, required: true, maxLength: 30, member: name, description: The VPC's name.}
      member:
        cpp: config::Member
        embed: true
        fields:
          vtep: {type: Vtep, required: true}
          prefixes: {type: list<MaskedPrefix>, required: true, maxItems: 64, description: What it may announce and send from; up to 64 prefixes.}
    declarations: |
      std::string key() const;

  Border::Edge:
    fields:
      asn: {type: Asn, required: true, description: Its AS number.}
      link: {type: EdgeLink, required: true, description: "Its link to the next router, which sends it the pools."}

  Border:
    fields:
      name: {type: string, required: true, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', description: "For an edge, also the name of its DPU object."}
      vtep: {type: Vtep, required: true}
      edge: {type: Border::Edge, optional: true, description: "Set if it is a Nimbus data plane and operator, and not another router."}

  Ipv4Pool:
    type: list<Prefix>
    maxItems: 16
    items:
      maxLength: 43
      rules:
        - rule: >-
            isCIDR(self) && cidr(self) == cidr(self).masked()
            && cidr(self).ip().family() == 4 && cidr(self).ip().isGlobalUnicast()
          message: not a unicast IPv4 prefix with its host bits clear; write one such as 192.0.2.0/25

  ZoneInternet:
    rules:
      - rule: >-
          !has(self.publicPool) || !has(self.natPool) || self.publicPool.all(a, self.natPool.all(b,
          !isCIDR(a) || !isCIDR(b) || !(cidr(a).containsCIDR(b) || cidr(b).containsCIDR(a))))
        fieldPath: .natPool
        message: overlaps publicPool; give each its own addresses
    fields:
      vni: {type: Vni, required: true, description: The VXLAN identifier that DPUs and borders share.}
      mtu: {type: Mtu, description: The largest packet that is sent towards the Internet.}
      publicPool: {type: Ipv4Pool, description: The addresses that PublicIPs are given.}
      natPool: {type: Ipv4Pool, description: The addresses that attachments share for their outbound connections.}
      ipv6Pool:
        description: A VPC's host prefix that lies within these is public, and is not translated.
        type: list<Prefix>
        maxItems: 16
        items:
          maxLength: 43
          rules:
            - rule: >-
                isCIDR(self) && cidr(self) == cidr(self).masked()
                && cidr(self).ip().family() == 6 && cidr(self).ip().isGlobalUnicast()
              message: not a unicast IPv6 prefix with its host bits clear; write one such as 2001:db8::/32
      natPortsPerNode:
        description: The size of new NAT blocks. An address has 64,512 ports, and 64 holders at most.
        type: integer
        minimum: 64
        maximum: @max_nat_ports@
        default: 4032
        cpp: size_t
        member: nat_ports
      restSeconds:
        description: >-
          For how long a public address or IPv6 prefix that a tenant has given up goes to no other
          tenant. A NAT block is kept back for 300 s at most.
        type: Seconds
        minimum: 0
        default: 3600
        member: quarantine
      defaultBandwidth:
        description: >-
          Limits on each attachment's traffic with the Internet. A tenant's quota
          nimbus.dev/internet-mbps replaces both.
        type: Bandwidth
      borders:
        description: The routers between that VNI and the Internet. They keep no flow state.
        type: list<Border>
        required: true
        minItems: 1
        maxItems: 16
        keys: [name]
    declarations: |
      std::vector<Prefix> pools() const;

  InstanceType:
    fields:
      name: {type: string, required: true, maxLength: 63, description: As in a Machine's instanceType.}
      architecture: {type: string, enum: [amd64, arm64], default: amd64, description: Its CPUs'.}
      resources:
        description: What Pods can have of one, such as cpu and nvidia.com/gpu. The autoscaler grows from zero by this.
        type: map<int-or-string>
        maxProperties: 64
        items: {minimum: 0, maxLength: 32, pattern: '^[0-9]+([.][0-9]+)?([mkMGTPE]|[KMGTPE]i)?$'}
        cpp: kube::Resources
        codec: resources
        readOnly: true
      labels: {type: map<LabelValue>, maxProperties: 64, description: "Kept on its Nodes, and known to the autoscaler before there is one, such as nvidia.com/gpu.product."}
      diskless: {type: boolean, member: is_diskless, description: "Whether it has no drives. Otherwise, erasing fails if none is found."}
      acceptPartialLockdown:
        description: >-
          Whether tenants may have it though its BMC cannot close every way in from the host. The
          condition HostLockdown says which stay open.
        type: boolean
        member: accepts_partial_lockdown
      dpuSettings:
        description: BIOS attributes that its DPUs need for their workload.
        type: map<string>
        maxProperties: 64
        items: {maxLength: 200}
        default: {}
        rules:
          - rule: self == oldSelf
            message: would cordon all its Nodes at once; add another instance type, and move Machines to it a few at a time
    declarations: |
      // Those of `resources` that a device plugin offers, some time after its Node is Ready.
      kube::Resources devices() const;

  # From the least to the most.
  HealthRule::Response:
    values: {Ignore: ignore, Cordon: cordon, Reboot: reboot, RebootNow: reboot_now, Triage: triage, TriageNow: triage_now}

  HealthRule:
    fields:
      condition: {type: string, maxLength: 316, description: The type of a True condition. A rule with none matches nothing.}
      response: {type: HealthRule::Response, default: Cordon, description: Reboot and Triage wait for the Node to be idle.}

  Timers:
    description: Periods, and the deadlines of steps.
    fields:
      checkSeconds: {type: Seconds, default: 60, member: check, description: Between readings of the BMCs.}
      proofSeconds: {type: Seconds, default: 60, member: proof, description: For which every DPU must have forwarded without a break.}
      seatrialSeconds: {type: Seconds, default: 3600, member: seatrial, description: Of Seatrial.}
      graceSeconds: {type: Seconds, default: 300, member: grace, description: Before a lost Node is rebooted or new settings are taken back.}
      bmcSeconds: {type: Seconds, default: 600, member: bmc, description: For a change of power or settings.}
      flashSeconds: {type: Seconds, default: 3600, member: flash, description: For a flash or an erasure by a BMC.}
      bootSeconds: {type: Seconds, default: 1200, member: boot, description: For a host or DPU to come up.}
      testSeconds: {type: Seconds, default: 90000, member: test, description: For all the tests.}
      certifySeconds: {type: Seconds, default: 604800, member: certify, description: For cabling and the technician.}
      drainSeconds: {type: Seconds, default: 300, member: drain, description: For Pods to leave.}
      rebootDrainSeconds: {type: Seconds, default: 180, member: reboot_drain, description: For Pods to leave before a reboot.}
      triageSeconds: {type: Seconds, default: 3600, member: triage, description: For which a Node that a fault sent to triage counts against its pool's limit.}
      repeatSeconds: {type: Seconds, default: 86400, member: repeat, description: Within which a third flap or fault means triage.}
      eraseSeconds: {type: Seconds, default: 86400, member: erase, description: For a host's agent to erase its drives.}
      verifySeconds: {type: Seconds, default: 3600, member: verify, description: Between runs of the verifications on an idle Node.}

  NodeTest:
    fields:
      name: {type: string, required: true, maxLength: 50, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', description: Begins its Jobs' names.}
      job:
        description: A Job's spec. Nimbus names the Node, and by default allows no retry.
        type: JsonText
        required: true
        member: job_spec
        opaque: false
        x-kubernetes-preserve-unknown-fields: true
        fields:
          template: {type: JsonText, required: true, description: Its Pod.}

  Lifecycle:
    description: How Machines that have BMCs are onboarded and checked.
    fields:
      onboardingCluster: {type: string, required: true, maxLength: 63, description: The Cluster in nimbus-system that spares are Nodes of.}
      image: {type: string, required: true, maxLength: 63, description: The NodeImage that hosts boot unless another is named.}
      technician: {type: boolean, member: needs_technician, description: Whether Onboard waits for `nimbus machine certify`.}
      secureBoot:
        description: Whether hosts and DPUs must have it on.
        type: boolean
        default: true
        rules:
          - rule: "!self || oldSelf"
            message: would send every Machine to triage; it can only be turned off
      tests: {type: list<NodeTest>, maxItems: 32, keys: [name], description: "Jobs that must all succeed on a new Node, one after another."}
      verifications: {type: list<NodeTest>, maxItems: 32, keys: [name], description: "Jobs that run again and again on idle Nodes, one after another. A failure cordons the Node."}
      timers: {type: Timers}

  Zone::Spec:
    description: What the platform team declares.
    afterRead: add_resolvers
    rules:
      - rule: >-
          !has(self.internet)
          || self.internet.vni < self.vnis.first || self.internet.vni > self.vnis.last
        fieldPath: .internet.vni
        message: is within vnis, which are for VPCs; choose one outside them
      - rule: has(self.hosting) || !has(oldSelf.hosting)
        fieldPath: .hosting
        message: Clusters may depend on it, so it cannot be removed
    fields:
      dpuAsns:
        description: The AS numbers that DPUs are given, one each. It can only grow upwards.
        type: Range
        required: true
        rules:
          - rule: self.first == oldSelf.first && self.last >= oldSelf.last
            message: DPUs hold these numbers; only raise last
      routeTargetAsn:
        description: A VPC's route target is this number and its VNI. It cannot be changed.
        type: integer
        required: true
        minimum: 1
        maximum: 65535
        cpp: uint16_t
        rules:
          - rule: self == oldSelf
            message: cannot be changed, as every DPU must agree on it; create another Zone
      vnis: {type: VniRange, required: true, description: The VXLAN identifiers that new VPCs are given.}
      vtepPrefix:
        description: The IPv4 prefix of the DPUs' tunnel addresses. It can only grow upwards.
        type: MaskedPrefix
        required: true
        maxLength: 18
        rules:
          - rule: "!isCIDR(self) || (cidr(self).ip().family() == 4 && cidr(self).ip().isGlobalUnicast())"
            message: must be a unicast IPv4 prefix, such as 100.64.0.0/16
          - rule: "!isCIDR(self) || (cidr(self).containsCIDR(oldSelf) && cidr(self).ip() == cidr(oldSelf).ip())"
            message: DPUs hold these addresses; only shorten its length
      defaultHostPrefix: {type: UsablePrefix, default: 10.176.192.0/18, initial: "{}", description: The PRIMARY prefix of new VPCs that give none.}
      primaryPrefixLength:
        description: The IPv4 subnet of a host and its gateway; 30 for firmware that fails on 31.
        type: integer
        enum: [30, 31]
        default: 31
        cpp: unsigned
      foreignVteps: {type: list<ForeignVtep>, maxItems: 256, description: "Up to 256 EVPN routers that Nimbus does not run, each admitted to a VPC."}
      internet: {type: ZoneInternet, optional: true, description: "How its VPCs reach the Internet. Without it, they do not."}
      flowLogs: {type: FlowLogs, optional: true, description: "Where its DPUs send a record of each connection. Without it, they keep none."}
      serviceEndpoints:
        description: >-
          What every host can reach whatever its policies say, such as DNS and a registry. Those on
          port 53 are the resolvers of VPCs that name none, by UDP and TCP.
        type: list<ServiceEndpoint>
        maxItems: @max_service_endpoints@
      resolvers: {stored: false, cpp: std::vector<Ip>, description: For VPCs that name none.}
      network: {type: NetworkSettings, embed: true}
      rollout: {type: RolloutPolicy, description: "How changes of mtu, leaseSeconds and dataplane reach Machines."}
      region: {type: LabelValue, description: "Such as US-EAST-04; by default, its name less the last letter."}
      instanceTypes: {type: list<InstanceType>, maxItems: 256, keys: [name], description: What differs between its kinds of server.}
      lifecycle: {type: Lifecycle}
      hosting: {type: Hosting, optional: true}
      healthRules: {type: list<HealthRule>, maxItems: 256, description: What is done about Node conditions. The first that matches goes before the usual response.}
      registryMirror: {type: Url, description: "Nodes pull images through this, from their next boot. List it among serviceEndpoints too."}

  Zone::Status:
    description: What has been observed.
    base: RolloutStatus
    fields:
      foreignVtepTenants: {type: map<string>, description: "By item of spec.foreignVteps, the UID of the Namespace that it was first seen to name."}

  Zone:
    description: >-
      An availability zone, with one fabric. Its name is in lower case; other objects may refer to it
      in any case.
    resource:
      kind: Zone
      plural: zones
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: VTEPs, type: string, jsonPath: .spec.vtepPrefix}
        - {name: MTU, type: integer, jsonPath: .spec.mtu}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: Zone::Spec, required: true}
      status: {type: Zone::Status}
    declarations: |
      bool offers(const std::string& instance_type) const;
      // One that it does not offer has no settings, resources or labels.
      const InstanceType& instance_type(const std::string& name) const;
      std::span<const Border> borders() const;
