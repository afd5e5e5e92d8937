# What a DPU is told: its own DPU object, and the Membership of each of its VPCs. Operators of the
# previous release read and write these, so their fields keep their names.
includes: [config/boot.h, config/upgrade.h]
uses: [cluster, profile]

types:
  # A border sends a NAT address's packets to any of its holders, which passes them on. So a new block
  # is not used until they all know of it.
  PendingNat:
    fields:
      block: {type: NatBlock, required: true, description: The block.}
      since: {type: Time, required: true, description: When it was reserved.}

  EndedPeering:
    fields:
      peer: {type: string, required: true, description: The other VPC's namespace and name.}
      since: {type: int64, required: true, description: The generation to confirm.}

  Binding:
    description: >-
      One VPCAttachment as its DPU enforces it. This is also the record of who holds an interface, an
      address or a VNI: they are free only once no Binding has them.
    closed: true
    fields:
      attachment: {type: NamespacedName, required: true, description: The VPCAttachment.}
      attachmentUid: {type: string, required: true, description: The VPCAttachment's UID.}
      vpcUid: {type: string, required: true, description: The VPC's UID.}
      vpcGeneration: {type: int64, required: true, description: Of the VPC as given here.}
      since: {type: int64, required: true, description: This object's generation when this item last changed.}
      releasing: {type: boolean, always: true, description: "It is to be removed, and stays listed until the DPU confirms that."}
      vpc: {type: BoundVpc, required: true, description: "The VPC, with its one interface."}
      pendingNat: {type: PendingNat, optional: true, description: A NAT block that it gets once the other DPUs on that address know of it.}
      addressSets: {type: list<string>, maxItems: @max_selectors@, description: Those that its rules name. Each is a Membership.}
      endedPeerings: {type: list<EndedPeering>, description: Those whose end the DPU has yet to confirm.}
    declarations: |
      const config::Interface& interface() const;
      config::Interface& interface();
      // Those in use, and any that is pending.
      std::vector<config::NatBlock> nat_blocks() const;

  Withdrawal:
    fields:
      block: {type: NatBlock, required: true, description: The block.}
      since: {type: int64, required: true, description: The generation to confirm.}

  BorderRoutes:
    cpp: config::Member
    closed: true
    fields:
      vtep: {type: Ip4, required: true}
      prefixes: {type: list<Prefix>, always: true}

  DpuInternet:
    closed: true
    opaque: true
    fields:
      vni: {type: Vni, required: true}
      mtu: {type: Mtu}
      prefixes: {type: list<Prefix>, always: true, description: "For an edge, the Zone's pools."}
      members: {type: list<BorderRoutes>, member: borders, description: "For a host's DPU, where it sends everything."}
      edge: {type: EdgeLink, optional: true, description: "For an edge, its link to the next router."}

  BootOrder:
    description: >-
      What a DPU serves its host. The cloud-init data may hold a token, so it is in the Secret of the
      DPU's name, beside its Lease.
    closed: true
    opaque: true
    fields:
      port: {type: string, required: true}
      files: {type: Bootable, embed: true}
      data: {type: string, always: true, description: A digest of that data; empty while there is none.}
      macs: {type: list<Mac>, description: Of all the host's interfaces on its DPUs. That of the port is first.}
    declarations: |
      // What the DPU reports once it serves just this.
      std::string id() const;

  Dpu::Spec:
    description: What the controller has decided.
    closed: true
    fields:
      role: {type: string, enum: [host, edge], computed: true, description: Whether it serves a host or is a border.}
      machine: {type: string, required: true, description: The Machine that it is in; empty for an edge.}
      zone: {type: string, required: true, description: Its Zone.}
      vtep: {type: Ip4, required: true, description: Its tunnel address.}
      asn: {type: Asn, required: true, description: Its AS number.}
      routeTargetAsn: {type: integer, required: true, minimum: 1, maximum: 65535, cpp: uint16_t, description: The Zone's.}
      retired: {type: boolean, always: true, description: "No Machine or Zone lists it, so it is to leave the fabric."}
      bindings: {type: list<Binding>, always: true, maxItems: @max_host_ports@, description: "Its attachments, and the record of the interfaces and addresses they hold."}
      directConnects: {type: list<Binding>, maxItems: @max_host_ports@, description: "For an edge, its links to tenants' routers. Each has a DirectConnect in place of an attachment."}
      flowLogs: {type: FlowLogs, optional: true, description: The Zone's.}
      internet: {type: DpuInternet, optional: true, description: Its Zone's public VNI.}
      withdrawals: {type: list<Withdrawal>, description: Public addresses and ports that it holds until it confirms giving them up.}
      settledKey: {type: PublicKey, optional: true, description: "A public key of its own that all its peers know, so that it may send with it."}
      network: {type: NetworkSettings, optional: true, closed: true, opaque: true, description: "The Zone's mtu, leaseSeconds and dataplane, as rolled out to its Machine."}
      boot: {type: BootOrder, optional: true, description: "The files to serve its host, the MACs of its interfaces, and a digest of the cloud-init data."}
    declarations: |
      bool is_edge() const;
      // Its bindings, and then its direct connects.
      std::vector<const Binding*> all_bindings() const;

  BootStage:
    cpp: config::boot::Stage
    values:
      NoDHCP: config::boot::Stage::no_dhcp
      DHCPAnswered: config::boot::Stage::dhcp_answered
      LoaderFetched: config::boot::Stage::loader_fetched
      KernelFetched: config::boot::Stage::kernel_fetched
      KernelRefused: config::boot::Stage::kernel_refused
      RootFetched: config::boot::Stage::root_fetched
      SeedFetched: config::boot::Stage::seed_fetched
      NoKubelet: config::boot::Stage::no_kubelet

  # What has come of a BootOrder.
  BootReport:
    fields:
      boot: {type: string, always: true, maxLength: 32, member: id, description: A digest of what it serves its host.}
      bootProblem: {type: string, always: true, maxLength: @max_problem_bytes@, member: problem, description: Why it serves nothing.}
      bootRefused: {type: boolean, member: is_refused, description: Whether the image itself is at fault.}
      bootStage: {type: BootStage, member: stage, description: The furthest that its host has got since that was first served.}
      awaitsSeed: {type: boolean, description: Whether its host is asking for cloud-init data that is not being served.}

  PublicAddress:
    ordered: true
    fields:
      port: {type: string, required: true, maxLength: 63, description: The host's port or VLAN that has it.}
      prefix: {type: Prefix, required: true, maxLength: 43, description: An IPv4 address or an IPv6 block.}
      ports: {type: PortRange, optional: true, maxLength: 11, description: "Of a NAT block, its range."}

  Uplink:
    fields:
      name: {type: string, required: true, maxLength: 15, description: The interface.}
      up: {type: boolean, required: true, member: is_up, description: Whether its BGP session is established.}
      flapping: {type: boolean, always: true, member: is_flapping, description: Whether it keeps losing its carrier.}

  RouterSession:
    fields:
      established: {type: boolean, always: true, member: is_established, description: Whether BGP is up.}
      bfd: {type: boolean, member: has_bfd, description: Whether BFD is.}
      routes: {type: integer, minimum: 0, description: How many are accepted.}
      problem: {type: string, maxLength: 200, description: Why the session last ended.}

  Dpu::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      appliedGeneration: {type: int64, always: true, description: The generation that the data plane reports in force.}
      uplinks: {type: list<Uplink>, always: true, maxItems: @max_uplinks@, description: Its links to the switches.}
      shortages: {type: map<string>, maxProperties: @max_host_ports@, items: {enum: [NatPortsExhausted, FlowTableFull]}, description: "By host port, why it is refusing new flows."}
      publicKeys: {type: list<PublicKey>, maxItems: @max_public_keys@, description: "Its X25519 public key; during a rotation, the old one and the new."}
      keysInForce: {type: map<string>, maxProperties: @max_key_digests@, items: {maxLength: 16}, description: "By an encrypted VPC's UID, a digest of the peers' keys that it has put in force."}
      answers: {type: map<string>, maxProperties: @max_probe_answers@, items: {maxLength: @max_answer_bytes@}, description: "Its answers, in JSON, to the probes of Traces that are under way."}
      run: {type: string, always: true, maxLength: 32, description: Changes whenever its data plane starts.}
      enrolment: {type: string, always: true, maxLength: 32, description: The id of the token that its bundle came with.}
      portVpcs: {type: map<string>, always: true, maxProperties: @max_host_ports@, items: {maxLength: 200}, description: "By host port, the VPC that the data plane has it in."}
      dataplane: {type: config::Tuning, always: true, member: tuning, description: Those of the Zone's dataplane settings that it runs with.}
      boot: {type: BootReport, embed: true}
      upgrade: {type: config::Upgrade, optional: true, description: The last upgrade of its data plane.}
      ahead: {type: boolean, description: It keeps a config that is newer than what it is told.}
      rollCall: {type: string, maxLength: 64, description: "The annotation nimbus.dev/recovery, once it has answered that."}
      configLevel:
        description: The newest level of config that its operator and data plane both know; 1 if absent. It is asked for nothing newer.
        type: integer
        minimum: 1
        maximum: 65535
        initial: "1"
      lostState: {type: string, maxLength: @max_problem_bytes@, description: What its data plane had saved and could not take up when it started.}
      natHolders: {type: map<string>, maxProperties: @max_nat_addresses@, items: {maxLength: 16}, description: "By NAT address, a digest of the holders that it has put in force."}
      natDemand: {type: map<string>, maxProperties: @max_host_ports@, items: {enum: [More, Fewer]}, description: "By host port, whether it needs another NAT block, or has one to spare."}
      hostPorts: {type: list<string>, maxItems: @max_host_ports@, items: {maxLength: 15}, description: Those of its data plane.}
      routerSessions: {type: map<RouterSession>, maxProperties: @max_host_ports@, description: "For an edge, by the link of a DirectConnect."}
      publicAddresses: {type: list<PublicAddress>, description: "While it is ahead, the public addresses that it has in force, so that they can be recorded."}

  Dpu:
    description: >-
      All that one DPU must enforce. The controller alone writes its spec, and that DPU's operator
      alone its status. Deleting it by hand declares that the DPU is switched off, and frees all that
      it held.
    resource:
      kind: DPU
      plural: dpus
      scope: Cluster
      maxNameLength: 63
      fieldOwners: false
      columns:
        - {name: Role, type: string, jsonPath: .spec.role}
        - {name: Machine, type: string, jsonPath: .spec.machine}
        - {name: VTEP, type: string, jsonPath: .spec.vtep}
        - {name: ASN, type: integer, jsonPath: .spec.asn}
        - {name: Applied, type: integer, jsonPath: .status.appliedGeneration}
        - Ready
        - Reason
        - Age
    afterRead: shorten_annotations
    fields:
      spec: {type: Dpu::Spec, required: true}
      status: {type: Dpu::Status}
    annotations:
      nimbus.dev/probes:
        description: Traces' requests to its data plane.
        member: probes
        cpp: std::map<std::string, std::string>
        codec: probes
      nimbus.dev/rotate-keys: {member: rotation}
      nimbus.dev/upgrade: {member: upgrade, description: The id of one that is asked for.}
      nimbus.dev/recovery: {member: recovery, description: "The UID of one that is under way; after revert_prefix, if it may go on."}
    declarations: |
      using Probes = std::map<std::string, std::string>;  // JSON, by the probe's id.
      static constexpr size_t max_probes = limits::max_probe_answers / 2;
      static constexpr std::string_view revert_prefix = "revert/";

      static std::string annotation_for(const Probes& probes);
      // An acknowledgement of an older generation does not count, and nor does one from the future.
      bool has_applied(int64_t generation) const;
      bool is_told_to_revert() const;

  NatHolder:
    cpp: config::NatHolder
    closed: true
    fields:
      vtep: {type: Ip4, required: true, description: The holder's tunnel address.}
      block: {type: NatBlock, embed: true}

  Membership::Spec:
    description: What the controller has decided.
    closed: true
    fields:
      vpc: {type: NamespacedName, description: "The VPC, if it is a VPC's."}
      otherShards:
        description: In shard 0, the numbers of the other shards.
        type: list<integer>
        always: true
        maxItems: @max_shards@
        items: {minimum: 1, maximum: @max_shards@, exclusiveMaximum: true, cpp: unsigned}
      members:
        description: >-
          A line for each VTEP in this shard: its tunnel address, the prefixes that it may announce
          and send from, in an encrypted VPC its X25519 public keys, oldest first, and any name.
        type: string
        always: true
        maxLength: @max_shard_bytes@
        pattern: '^([0-9.]+( [^ \n]+){0,@max_member_words@}\n)*$'
        cpp: std::vector<config::Member>
        codec: members
      natHolders: {type: list<NatHolder>, always: true, maxItems: @max_nat_holders@, description: The blocks of one NAT address.}

  # A large VPC's members are spread over shards, so that a change rewrites one small object. Shard 0
  # exists whenever any does, and lists the others. A Zone's public VNI has shards too, for its edges,
  # and each NAT address has a single one, for its holders.
  Membership:
    description: >-
      Internal; written by the controller. One shard of the list of the VTEPs in a VPC or in a Zone's
      public VNI, the attachments that a rule selects, or the holders of a NAT address. DPUs refuse routes and VXLAN packets that disagree
      with it.
    resource:
      kind: Membership
      plural: memberships
      scope: Cluster
      maxNameLength: 253
      # With no status subresource, a change is one write, and wakes its many watchers once.
      subresources: {}
      fieldOwners: false
      columns:
        - {name: Tenant, type: string, jsonPath: .spec.vpc.namespace}
        - {name: VPC, type: string, jsonPath: .spec.vpc.name}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: Membership::Spec, required: true}
      status: {type: ReadyStatus}
    declarations: |
      static std::string name_of(const std::string& group, unsigned shard);
      static std::string vpc_group(const std::string& uid);
      static std::string address_set_group(const std::string& name);
      static std::string internet_group(const std::string& zone);
      static std::string nat_group(const std::string& zone, Ip4 address);
      // Those that a DPU needs; or, with `releasing_too`, may still be reading.
      static std::vector<std::string> groups_of(const Dpu::Spec& dpu, bool releasing_too);
