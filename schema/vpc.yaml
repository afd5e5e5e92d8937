# What tenants declare: VPCs, and which Machines are attached to them.
uses: [fabric, network]

types:
  VpcPrefix::Type:
    unset: unspecified
    values: {POD: pod, SERVICE: service, LOAD_BALANCER: load_balancer, PRIVATE_ACCESS: private_access}

  VpcPrefix:
    rules:
      - rule: has(self.type) == has(oldSelf.type) && (!has(self.type) || self.type == oldSelf.type)
        fieldPath: .type
        message: cannot be changed; remove the prefix and add one with another name
    fields:
      name: {type: string, required: true, minLength: 1, maxLength: 30, description: "Unique in the VPC, and up to 30 characters. It may hold spaces."}
      value: {type: UsablePrefix, required: true, description: An IPv4 or IPv6 prefix.}
      type: {type: VpcPrefix::Type, description: What it is for. Hosts get no route to a SERVICE prefix.}
      disableHostBgpPeering: {type: boolean, description: Keeps hosts from announcing routes within it.}
    declarations: |
      bool is_routed() const;

  HostPrefix::Type:
    values: {PRIMARY: primary, ROUTED: routed, ATTACHED: attached}

  HostPrefix::GatewayPolicy:
    values: {UNSPECIFIED: unspecified, FIRST_IP: first_ip, LAST_IP: last_ip, EUI64: eui64}

  HostPrefix:
    rules:
      - rule: self.type != 'PRIMARY' || !has(self.ipam)
        fieldPath: .ipam
        message: a PRIMARY prefix takes no ipam; remove it
      - rule: >-
          self.type == 'PRIMARY' || self.prefixes.all(p, p.contains(':'))
          || self.prefixes.all(p, !p.contains(':'))
        fieldPath: .prefixes
        message: only PRIMARY may mix IPv4 and IPv6; make an item for each family
      - rule: >-
          self.type == 'ROUTED' || self.prefixes.all(p, !isCIDR(p)
          || cidr(p).prefixLength() < (p.contains(':') ? 128 : 32))
        fieldPath: .prefixes
        message: too small for a host and its gateway; use a /31 or /127, or larger
      - rule: >-
          !has(self.ipam) || self.prefixes.all(p, !isCIDR(p)
          || (self.ipam.prefixLength >= cidr(p).prefixLength()
          && self.ipam.prefixLength <= (p.contains(':') ? 128 : 32)
          - (self.type == 'ATTACHED' ? 1 : 0)))
        fieldPath: .ipam.prefixLength
        message: >-
          each Machine's block must fit in the prefix, and an ATTACHED one needs two addresses; choose
          a length from the prefix's own to 31 or 127
      - rule: >-
          self.?ipam.?gatewayAddressPolicy.orValue('') != 'EUI64'
          || (self.prefixes.all(p, p.contains(':')) && self.ipam.prefixLength <= 64)
        fieldPath: .ipam.gatewayAddressPolicy
        message: EUI64 needs IPv6 blocks of /64 or larger; otherwise use FIRST_IP or LAST_IP
    fields:
      name: {type: string, required: true, minLength: 1, maxLength: 30, description: "Unique in the VPC, and up to 30 characters."}
      type:
        description: >-
          PRIMARY gives each Machine its addresses, ROUTED a block that is routed to it, and ATTACHED
          a layer 2 segment between it and its DPU.
        type: HostPrefix::Type
        required: true
      prefixes:
        description: Up to @max_prefixes_of_host_prefix@ prefixes. Those of one family are used in order.
        type: list<UsablePrefix>
        required: true
        minItems: 1
        maxItems: @max_prefixes_of_host_prefix@
        rules:
          - rule: self.all(p, !isCIDR(p) || self.exists_one(q, isCIDR(q) && cidr(p).containsCIDR(q)))
            message: two prefixes overlap; choose ranges that are apart
      ipam:
        description: How blocks are cut. Without it, each is a /28 or a /64.
        fields:
          prefixLength:
            description: The length of each Machine's block.
            type: integer
            required: true
            minimum: 1
            maximum: 128
            cpp: unsigned
            optional: true
            member: block_length
          gatewayAddressPolicy:
            description: >-
              Which address of an ATTACHED block its gateway takes. UNSPECIFIED is FIRST_IP. It has
              no effect on a ROUTED block.
            type: HostPrefix::GatewayPolicy
            member: gateway_policy

  Vpc::Spec:
    description: What the tenant asks for.
    rules:
      - rule: "!(has(self.hostPrefix) && has(self.hostPrefixes))"
        fieldPath: .hostPrefix
        message: excludes hostPrefixes; remove it and keep hostPrefixes
      - rule: >-
          has(self.hostPrefix) == has(oldSelf.hostPrefix)
          && (!has(self.hostPrefix) || self.hostPrefix == oldSelf.hostPrefix)
        fieldPath: .hostPrefix
        message: cannot be added, changed or removed; create another VPC
      - rule: has(self.hostPrefixes) == has(oldSelf.hostPrefixes)
        fieldPath: .hostPrefixes
        message: the PRIMARY prefix is fixed when the VPC is made; create another VPC
      - rule: >-
          !has(self.hostPrefixes) || !has(self.vpcPrefixes)
          || self.hostPrefixes.all(h, self.vpcPrefixes.all(v, v.name != h.name))
        fieldPath: .vpcPrefixes
        message: a name is also that of a host prefix; give each prefix its own
      - rule: >-
          !has(self.hostPrefixes) || !has(self.vpcPrefixes)
          || self.hostPrefixes.all(h, h.prefixes.all(p, !isCIDR(p)
          || self.vpcPrefixes.all(v, !isCIDR(v.value)
          || !(cidr(p).containsCIDR(v.value) || cidr(v.value).containsCIDR(p)))))
        fieldPath: .vpcPrefixes
        message: a prefix overlaps one in hostPrefixes; choose ranges that are apart
      - rule: >-
          !has(self.hostPrefix) || !has(self.vpcPrefixes) || !isCIDR(self.hostPrefix)
          || self.vpcPrefixes.all(v, !isCIDR(v.value)
          || !(cidr(self.hostPrefix).containsCIDR(v.value)
          || cidr(v.value).containsCIDR(self.hostPrefix)))
        fieldPath: .vpcPrefixes
        message: a prefix overlaps hostPrefix; choose ranges that are apart
    fields:
      zone: {type: ZoneName, required: true}
      vpcPrefixes:
        description: Named ranges, up to @max_vpc_prefixes@, for what runs in the VPC, such as Pods.
        type: list<VpcPrefix>
        maxItems: @max_vpc_prefixes@
        keys: [name]
        rules:
          - rule: >-
              self.all(a, !isCIDR(a.value) || self.exists_one(b,
              isCIDR(b.value) && cidr(a.value).containsCIDR(b.value)))
            message: two prefixes overlap; choose ranges that are apart
      hostPrefixes:
        description: >-
          Ranges, up to @max_host_prefixes@, of which each Machine gets a share. Items can be appended,
          but not changed, removed or reordered. Without any, the Zone's default is used.
        type: list<HostPrefix>
        minItems: 1
        maxItems: @max_host_prefixes@
        rules:
          - rule: self.exists_one(h, h.type == 'PRIMARY')
            message: needs exactly one item of type PRIMARY; put both families in that one
          - rule: self.all(a, self.exists_one(b, a.name == b.name))
            message: two items have the same name; give each its own
          - rule: size(self) >= size(oldSelf) && oldSelf.all(i, old, self[i] == old)
            message: items cannot be changed, removed or reordered; only append new ones
          - rule: >-
              self.all(a, a.prefixes.all(p, !isCIDR(p) || self.all(b, a.name == b.name
              || b.prefixes.all(q, !isCIDR(q) || !cidr(p).containsCIDR(q)))))
            message: two items overlap; choose ranges that are apart
      hostPrefix:
        description: Deprecated; use hostPrefixes. One IPv4 prefix that serves as PRIMARY.
        type: UsablePrefix
        optional: true
        rules:
          - rule: "!isCIDR(self) || (cidr(self).ip().family() == 4 && cidr(self).prefixLength() <= 31)"
            message: must be IPv4 and a /31 or larger; for IPv6 use hostPrefixes
      dhcp:
        description: What hosts are told along with their addresses.
        fields:
          dns: {type: Dns, description: The resolver settings of hosts whose primary VPC this is.}
      egress:
        description: Traffic to the Internet.
        default: {}
        fields:
          disablePublicAccess: {type: boolean, default: false, description: Blocks traffic to the Internet.}
      ingress:
        description: Traffic from the Internet.
        default: {}
        fields:
          disablePublicServices: {type: boolean, default: false, description: Keeps the public prefixes that Nodes advertise off the Internet.}
      encryption:
        description: >-
          With Required, none of its traffic between DPUs crosses the fabric in clear. It can be
          changed while the VPC is in use.
        type: EncryptionMode
        enum: [None, Required]
        default: None
      infiniband:
        description: >-
          Whether its Machines' InfiniBand ports are in a partition of its own. By default they are
          if a Cluster is in it. Ports in no partition reach nothing but the subnet manager.
        type: boolean
        optional: true

  Vpc::PrefixState:
    fields:
      name: {type: string, required: true, description: The prefix's name.}
      status: {type: string, required: true, enum: [STATUS_PENDING_ALLOCATION, STATUS_AVAILABLE, STATUS_ALLOCATED], description: Whether it can be used.}

  Vpc::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      id: {type: string, always: true, description: Identifies this VPC for all time.}
      state: {type: string, enum: [STATUS_CREATING, STATUS_READY, STATUS_UPDATING, STATUS_DELETING], description: Where it is in its life.}
      createdAt: {type: string, always: true, description: When it was made.}
      updatedAt: {type: string, always: true, description: When its spec last changed.}
      vni: {type: Vni, optional: true, description: Its VXLAN identifier.}
      defaultHostPrefix: {type: Prefix, optional: true, description: "The PRIMARY prefix that it took from its Zone, if its spec has none."}
      vpcPrefixes: {type: list<Vpc::PrefixState>, maxItems: @max_vpc_prefixes@, member: prefix_states, description: The state of each of spec.vpcPrefixes.}
      attachments: {type: integer, always: true, description: How many Machines are in it.}
      clusters: {type: list<string>, description: The Clusters that are in it.}
      publicPrefixes: {type: list<Prefix>, maxItems: @max_public_prefixes@, description: Its IPv6 host prefixes that it holds of the Zone's public pool.}
      encryption: {type: EncryptionMode, always: true, description: How far it is. Accept and Prefer are the steps between None and Required.}
      partitionKeys: {type: map<PKey>, description: "By Fabric, the key of its InfiniBand partition, once it has had a Machine there."}

  Vpc:
    description: >-
      A tenant's isolated network in one Zone, enforced on the DPU of each Machine that is attached to
      it. Separate VPCs may use the same addresses.
    resource:
      kind: VPC
      plural: vpcs
      scope: Namespaced
      maxNameLength: 30
      columns:
        - {name: Zone, type: string, jsonPath: .spec.zone}
        - {name: VNI, type: integer, jsonPath: .status.vni}
        - {name: Machines, type: integer, jsonPath: .status.attachments}
        - {name: Encryption, type: string, jsonPath: .status.encryption}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: Vpc::Spec, required: true}
      status: {type: Vpc::Status}
    declarations: |
      // From spec.hostPrefixes, spec.hostPrefix, or else the Zone's default.
      std::vector<HostPrefix> host_prefixes() const;
      std::vector<Prefix> address_space() const;
      // Those within which its hosts may announce routes.
      std::vector<Prefix> host_announced() const;
      // As its peers know it: "training.acme.internal".
      std::string domain() const;
      const VpcPrefix* prefix(const std::string& name) const;

  VpcAttachment::Spec:
    description: What the tenant asks for. Its VPC and Machine cannot be changed.
    rules:
      - rule: self.vpc == oldSelf.vpc
        fieldPath: .vpc
        message: cannot be changed; delete this attachment and create another
      - rule: self.machine == oldSelf.machine
        fieldPath: .machine
        message: cannot be changed; delete this attachment and create another
    fields:
      vpc: {type: ObjectName, required: true, maxLength: 30, description: A VPC in the same namespace.}
      machine: {type: ObjectName, required: true, maxLength: 63, description: A Machine that this namespace holds.}
      image: {type: string, maxLength: 63, description: "On bare metal, the NodeImage that the host boots by its primary attachment."}
      userData: {type: string, maxLength: 65536, description: "Likewise, its data for cloud-init, of up to 64 KiB. It takes effect at the next boot."}
      bandwidth: {type: Bandwidth, description: Limits on all of its traffic.}

  VpcAttachment::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      interface: {type: string, description: The host's interface that is in the VPC.}
      vlan: {type: Vlan, description: "The tag of its frames on that interface, if they have one."}
      dnsName: {type: string, description: Its name within the VPC.}
      primary: {type: boolean, optional: true, description: Whether this interface gets the host's default route and DNS settings.}
      addresses: {type: list<Ip>, maxItems: 2, description: The addresses that DHCP gives the host.}
      routed: {type: list<Prefix>, maxItems: @max_blocks@, description: The host's blocks of the VPC's ROUTED prefixes.}
      attached: {type: list<Segment>, maxItems: @max_blocks@, description: The host's segments of the VPC's ATTACHED prefixes.}
      nat: {type: NatBlock, optional: true, description: "What its connections to the Internet come from, without a PublicIP."}
      publicAddress: {type: Ip4, optional: true, description: "That of its PublicIP, if it has one."}
      extraNat: {type: list<NatBlock>, maxItems: @max_nat_blocks@, description: "Further blocks, which it has while it is busy."}

  VpcAttachment:
    description: >-
      One Machine's membership of one VPC. It takes one of the Machine's interfaces, or a VLAN on
      one, and keeps that and its addresses until it is deleted.
    resource:
      kind: VPCAttachment
      plural: vpcattachments
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: VPC, type: string, jsonPath: .spec.vpc}
        - {name: Machine, type: string, jsonPath: .spec.machine}
        - {name: Interface, type: string, jsonPath: .status.interface}
        - {name: VLAN, type: integer, jsonPath: .status.vlan, priority: 1}
        - {name: Addresses, type: string, jsonPath: .status.addresses}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: VpcAttachment::Spec, required: true}
      status: {type: VpcAttachment::Status}
    annotations:
      nimbus.dev/pool-labels:
        description: The labels that it was last given from its Node's pool, in JSON.
        member: pool_labels
        cpp: kube::Labels
        codec: pool_labels
    declarations: |
      Name vpc_id() const;
