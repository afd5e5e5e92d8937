# Kubernetes clusters that Machines can join, and what Machines boot.
includes: [net/socket.h]
uses: [hosting, network]

types:
  Bootable:
    fields:
      kernel: {type: Artifact, required: true, description: "A Linux kernel. Under secure boot, shim must trust whoever signed it."}
      image: {type: Artifact, required: true, description: "Its initial RAM disk, which holds the whole system or fetches the rest."}
      commandLine:
        description: More arguments for the kernel.
        type: string
        maxLength: 1024
        default: ""
        rules:
          - rule: self.matches('^[-A-Za-z0-9 _.,:=/+@]*$')
            message: a loader would act on some of this; use letters, digits, spaces and -_.,:=/+@
      shim: {type: Artifact, optional: true, description: "The first loader for UEFI, signed by a key that the firmware trusts. Without it, hosts get iPXE, which is unsigned."}
      grub: {type: Artifact, optional: true, description: "The network build of GRUB, signed by a key that shim trusts."}
      root: {type: Artifact, optional: true, description: "A root file system for the initial RAM disk to fetch from the DPU, as root.squashfs."}

  # What pools choose it by.
  NodeImage::Release:
    fields:
      releaseTrain: {type: string, enum: [stable, latest], default: stable, member: train, description: The train that it is on.}
      kernelVersion: {type: string, maxLength: 63, member: kernel, description: That of its kernel.}
      gpuDriver: {type: string, maxLength: 63, description: The version of its GPU driver.}
      kubernetesVersion: {type: string, maxLength: 63, member: kubernetes, description: That of its kubelet. Pools choose only among images that have one.}

  NodeImage:
    description: Something that a host can boot. Its DPU fetches its files, and serves them only if their digests match.
    resource:
      kind: NodeImage
      plural: nodeimages
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Train, type: string, jsonPath: .spec.releaseTrain}
        - {name: Kubernetes, type: string, jsonPath: .spec.kubernetesVersion}
        - {name: GPU-Driver, type: string, jsonPath: .spec.gpuDriver}
        - Ready
        - Reason
        - Age
    fields:
      spec:
        description: What the platform team declares. What is booted cannot be changed.
        required: true
        rules:
          - rule: >-
              self.kernel == oldSelf.kernel && self.image == oldSelf.image
              && self.commandLine == oldSelf.commandLine
              && (has(self.root) ? has(oldSelf.root) && self.root == oldSelf.root : !has(oldSelf.root))
              && (has(self.shim) ? has(oldSelf.shim) && self.shim == oldSelf.shim : !has(oldSelf.shim))
              && (has(self.grub) ? has(oldSelf.grub) && self.grub == oldSelf.grub : !has(oldSelf.grub))
            message: hosts have booted this; create another NodeImage
          - rule: has(self.shim) == has(self.grub)
            fieldPath: .grub
            message: shim loads GRUB; give both or neither
        fields:
          spec: {type: Bootable, embed: true}
          release: {type: NodeImage::Release, embed: true}
      status: {type: ReadyStatus}

  ComputeClass:
    cpp: bool
    member: is_spot
    default: default
    values: {default: "false", spot: "true"}

  # A number of Machines of one type.
  Allowance:
    fields:
      instanceType: {type: string, required: true, maxLength: 63, description: Of which type.}
      nodes: {type: integer, required: true, minimum: 0, maximum: 100000, description: How many.}
      computeClass: {type: ComputeClass, description: In which class.}

  Reservation:
    type: Allowance
    fields: {computeClass: null}

  # A NodePool, as the controller last saw it in its cluster.
  PoolSummary:
    fields:
      name: {type: string, required: true, description: The NodePool.}
      uid: {type: string, required: true, description: Its UID.}
      instanceType: {type: string, description: Its type.}
      target: {type: integer, always: true, description: The Nodes that it wants.}
      current: {type: integer, always: true, description: Those that it has.}
      queued: {type: integer, always: true, description: Those that await capacity.}
      queuedSince: {type: Time, description: Its place in the queue.}
      ready: {type: Readiness, embed: true}

  # The record of one address of a Service. Each list of Nodes is sorted.
  LoadBalancer:
    fields:
      service: {type: string, required: true, description: Its namespace and name.}
      uid: {type: string, required: true, description: Its UID.}
      shared: {type: SharedAddress, embed: true}
      # A record of release d1cc057 may lack this, and then any Node does.
      nodes: {type: list<string>, optional: true, description: The Nodes that take its new connections.}
      drainingNodes: {type: list<string>, member: draining, description: "Those that keep their connections until their Pods end, or they are switched off."}
      leavingNodes: {type: list<string>, member: leaving, description: Those that keep their connections for a time.}
      leavingUntil: {type: Time, description: When that time ends.}
      local: {type: boolean, member: is_local, description: Whether its external traffic policy is Local.}

  FixedName:
    type: string
    maxLength: 30
    rules:
      - rule: self == oldSelf
        message: cannot be changed; create another Cluster

  BalancerPrefixNames:
    type: list<string>
    minItems: 1
    maxItems: 16
    items: {maxLength: 30}
    member: load_balancers
    rules:
      - rule: self.size() >= oldSelf.size() && oldSelf.all(i, name, self[i] == name)
        message: Services may hold these addresses; only add to the end

  # Of its VPC's prefixes, for one family.
  Cluster::PrefixNames:
    fields:
      podCidrName: {type: FixedName, minLength: 1, member: pods, description: The IPv4 prefix of that VPC from which each Node gets 128 addresses for Pods.}
      serviceCidrName: {type: FixedName, minLength: 1, member: services, description: The prefix that its API server gives Services addresses from.}
      internalLbCidrNames: {type: BalancerPrefixNames, description: The prefixes for its private load balancers; the first is the default.}

  Cni:
    cpp: bool
    member: brings_cni
    values: {Nimbus: "false", None: "true"}

  Cluster::Spec:
    description: With kubeconfigSecret, an admin has brought its control plane. With zone, Nimbus hosts that.
    rules:
      - rule: has(self.zone) != has(self.kubeconfigSecret)
        fieldPath: .zone
        message: give either zone, for a control plane that Nimbus hosts, or kubeconfigSecret
      - rule: has(self.zone) == has(oldSelf.zone) && has(self.vpc) == has(oldSelf.vpc)
        message: zone and vpc cannot be added or removed; create another Cluster
      - rule: "!has(self.kubeconfigSecret) || (has(self.endpoint) && has(self.vpc))"
        fieldPath: .kubeconfigSecret
        message: needs endpoint and vpc too
      - rule: "!has(self.zone) || !(has(self.endpoint) || has(self.tunnelPort))"
        fieldPath: .endpoint
        message: Nimbus chooses the endpoint and tunnelPort of a hosted Cluster; remove them
      - rule: has(self.zone) || !(has(self.public) || has(self.components) || has(self.restoreFrom))
        message: public, components and restoreFrom are only for a hosted Cluster; remove them
      - rule: "!has(self.zone) || (has(self.kubernetesVersion) && self.kubernetesVersion.matches('^1[.][1-9][0-9]{0,2}$'))"
        fieldPath: .kubernetesVersion
        message: a hosted Cluster needs a minor version, in quotes, such as "1.34"
      - rule: >-
          [has(self.podCidrName), has(self.serviceCidrName), has(self.internalLbCidrNames)].all(
          named, named == has(self.vpc)) && (has(self.vpc) || !has(self.podCidrNameV6))
        fieldPath: .vpc
        message: goes with podCidrName, serviceCidrName and internalLbCidrNames; give all four, or none
      - rule: >-
          has(self.podCidrNameV6) == has(self.serviceCidrNameV6)
          && has(self.podCidrNameV6) == has(self.internalLbCidrNamesV6)
        message: set all three of podCidrNameV6, serviceCidrNameV6 and internalLbCidrNamesV6, or none
      - rule: has(self.podCidrNameV6) == has(oldSelf.podCidrNameV6)
        fieldPath: .podCidrNameV6
        message: cannot be changed; create another Cluster
      - rule: >-
          !has(self.podCidrName) || !has(self.serviceCidrName) || !has(self.internalLbCidrNames)
          || (self.podCidrName != self.serviceCidrName && !(self.podCidrName in self.internalLbCidrNames)
          && !(self.serviceCidrName in self.internalLbCidrNames))
        message: Pods, Services and load balancers need a prefix each; name different ones
    fields:
      zone: {type: ZoneName}
      public:
        description: Gives a hosted Cluster's API server an address on the Internet.
        fields:
          sources: {type: list<MaskedPrefix>, minItems: 1, maxItems: 64, member: public_sources, description: The only IPv4 prefixes that may connect to it.}
        rules:
          - rule: has(self.sources) && self.sources.all(source, !source.contains(':'))
            message: needs sources, in IPv4, such as [192.0.2.0/24]
      components:
        description: What Nimbus keeps installed in a hosted Cluster. Turn one off to install your own.
        fields:
          kubeProxy: {type: boolean, initial: "true", member: has_kube_proxy, description: On if absent.}
          coreDNS: {type: boolean, initial: "true", member: has_core_dns, description: On if absent.}
          problemDetector: {type: boolean, initial: "true", member: has_problem_detector, description: On if absent.}
      restoreFrom: {type: SnapshotName, description: "One of status.controlPlane.snapshots. Whenever this changes, all that the hosted Cluster has stored since that snapshot is lost."}
      kubeconfigSecret:
        description: A Secret in nimbus-system whose key `kubeconfig` makes the controller its admin.
        type: string
        maxLength: 253
        pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
      endpoint:
        description: >-
          The IP:PORT at which Nodes reach its API server, whatever their policies say. It cannot be
          changed while the Cluster has Machines.
        type: string
        maxLength: 53
        cpp: IpAndPort
        rules:
          - rule: >-
              self.matches(':[1-9][0-9]{0,4}$') && int(self.find('[0-9]+$')) <= 65535
              && (self.matches('^[0-9.]+:[0-9]+$') ? isIP(self.find('^[0-9.]+'))
              : self.matches('^[[][0-9a-fA-F]*:[0-9a-fA-F:]+[]]:[0-9]+$') && isIP(self.find('[0-9a-fA-F:]+')))
            message: not an address and port; write one such as 192.0.2.10:6443
      tunnelPort: {type: Port, optional: true, description: "The port of that address where nimbus-tunnel, or Konnectivity, takes the connections of Nodes."}
      vpc: {type: FixedName, minLength: 1, description: "A VPC in the same namespace. A hosted Cluster that names none gets one of its own name, which goes when it does."}
      makesVpc: {stored: false, cpp: bool, description: Whether it names none.}
      image: {type: string, maxLength: 63, description: "The NodeImage that its Nodes next boot, unless their pool asks for another."}
      cni:
        description: >-
          Nimbus gives each Node a CNI config for its Pod block, unless this is None and the cluster
          brings its own. From each Node's next boot.
        type: Cni
        default: Nimbus
      v4: {type: Cluster::PrefixNames, embed: true}
      v6:
        cpp: Cluster::PrefixNames
        embed: true
        fields:
          podCidrNameV6: {type: FixedName, minLength: 1, member: pods, description: "The same for IPv6, from which each Node gets a /64."}
          serviceCidrNameV6: {type: FixedName, minLength: 1, member: services, description: The same for IPv6.}
          internalLbCidrNamesV6: {type: BalancerPrefixNames, description: The same for IPv6.}
      kubernetesVersion: {type: string, maxLength: 63, description: "Such as 1.34. Pools then choose only among images that have it. Raising it by one upgrades a hosted Cluster."}
      quota:
        description: The most Machines that pools may take the tenant to. Its Clusters in a Zone share the sum of theirs.
        type: list<Allowance>
        maxItems: 512
        keys: [instanceType, computeClass]
      reservation:
        description: Machines that no other tenant's pool may take. These add up likewise.
        type: list<Reservation>
        maxItems: 256
        keys: [instanceType]
      maxCordonedPercent: {type: integer, minimum: 1, maximum: 100, default: 25, description: How much of a pool faults may take out at once. One Node always may.}
      autoscaler:
        description: The built-in autoscaler.
        fields:
          enabled: {type: boolean, default: true, member: autoscales, description: Turn it off to run the upstream one.}
          idleSeconds: {type: Seconds, default: 600, member: idle_period, description: How long a Node is idle before it is given up.}
      verifyIdleNodes: {type: boolean, default: true, description: Whether the Zone's verifications run on its idle Nodes.}
      maxPublicLoadBalancers:
        description: How many public addresses its Services may have, within the tenant's quota.
        type: integer
        minimum: 0
        maximum: @max_shared_addresses@
        default: 16
        member: max_public_addresses
    declarations: |
      bool is_dual_stack() const;
      std::vector<std::string> prefix_names() const;

  Cluster::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      machines: {type: integer, always: true, description: How many Machines it holds.}
      pools: {type: list<PoolSummary>, description: "Its NodePools, as they were last seen."}
      loadBalancers: {type: list<LoadBalancer>, description: The addresses that its Services have been given.}
      backendPorts: {type: ServicePorts, description: "The target ports on which Nodes pass load balancers' connections to each other, whatever their policies say."}
      controlPlane: {type: ControlPlaneStatus}

  Cluster:
    description: >-
      A Kubernetes cluster that Machines can join. A tenant writes one for Nimbus to host, and the
      platform team one whose control plane it brings. Deleting it releases its Machines.
    afterRead: complete_cluster
    resource:
      kind: Cluster
      plural: clusters
      scope: Namespaced
      maxNameLength: 63
      columns:
        - {name: VPC, type: string, jsonPath: .spec.vpc}
        - {name: Endpoint, type: string, jsonPath: .spec.endpoint}
        - {name: Address, type: string, jsonPath: .status.controlPlane.address}
        - {name: Version, type: string, jsonPath: .status.controlPlane.release}
        - {name: Machines, type: integer, jsonPath: .status.machines}
        - Ready
        - Reason
        - Age
    rules:
      - rule: "has(self.spec.vpc) || self.metadata.name.matches('^[-a-z0-9]{1,30}$')"
        message: "metadata.name: it also names its VPC; use up to 30 characters, and no '.'"
      - rule: >-
          !oldSelf.?status.?controlPlane.?version.hasValue()
          || !has(self.spec.kubernetesVersion) || !has(oldSelf.spec.kubernetesVersion)
          || self.spec.kubernetesVersion == oldSelf.spec.kubernetesVersion
          || !self.spec.kubernetesVersion.matches('^1[.][0-9]{1,3}$')
          || int(self.spec.kubernetesVersion.substring(2))
          - int(oldSelf.status.controlPlane.version.substring(2)) in [0, 1]
        fieldPath: .spec.kubernetesVersion
        message: can only be the version that it runs, or the next minor version
      # A running Node knows only the one that it booted with.
      - rule: >-
          !has(self.spec.endpoint) || !has(oldSelf.spec.endpoint)
          || self.spec.endpoint == oldSelf.spec.endpoint || oldSelf.?status.?machines.orValue(0) == 0
        fieldPath: .spec.endpoint
        message: >-
          cannot be changed while the Cluster has Machines, as they would be cut off; take them back
          first, or move the address to the new API server
      - rule: >-
          !has(oldSelf.spec.tunnelPort) || self.spec.?tunnelPort == oldSelf.spec.?tunnelPort ||
          oldSelf.?status.?machines.orValue(0) == 0
        fieldPath: .spec.tunnelPort
        message: cannot be changed while the Cluster has Machines, as their tunnels would be cut off; take them back first
    fields:
      spec: {type: Cluster::Spec, required: true}
      status: {type: Cluster::Status}
    declarations: |
      // On the Nodes and attachments that the controller keeps for a Machine.
      static constexpr const char* machine_label = "nimbus.dev/machine";

      // Those of a hosted one.
      static constexpr uint16_t api_port = 6443;
      static constexpr uint16_t hosted_tunnel_port = 8132;
      static constexpr uint16_t archive_port = 8443;

      bool is_hosted() const { return !spec.zone.empty(); }
      // Where Nodes reach its API server, and its tunnel.
      IpAndPort endpoint() const;
      std::optional<uint16_t> tunnel_port() const;
      // What its Nodes are to run. They must not be newer than its API servers.
      const std::string& node_version() const;
      Name vpc_id() const;
      static std::string attachment_of(const std::string& machine);
