# A server, and where it is in its life. All of that is in its status, so that a controller which has
# just started carries on from the very step, and no tenant can forge any of it.
includes: [api/checks.h, api/states.h]
uses: [fabric, profile]

types:
  State: {type: string, cpp: State, codec: state}
  Action: {type: string, cpp: Action, codec: action}

  BmcAccess:
    fields:
      address: {type: string, required: true, maxLength: 300, description: "Its host name or address, with a port if not 443."}
      secret: {type: string, required: true, maxLength: 253, description: "A Secret in nimbus-system with username, password, and ca.crt or pinned.crt."}

  HostInterface:
    fields:
      name:
        description: The name of a host port in the data plane's config.
        type: string
        required: true
        maxLength: 15
        rules:
          - rule: self.matches('^[A-Za-z0-9_][-._A-Za-z0-9]*$')
            message: not an interface's name; write one such as eth0
      mac:
        description: The host's MAC address on that port.
        type: Mac
        required: true
        maxLength: 17
        rules:
          - rule: self.matches('^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$') && self != '00:00:00:00:00:00'
            message: not a unicast MAC address; write one such as 02:00:00:00:01:00

  MachineDpu:
    fields:
      name:
        description: The name of its DPU object, as given to its operator.
        type: string
        required: true
        maxLength: 63
        rules:
          - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
            message: not a DPU's name; use lower-case letters, digits and '-'
      interfaces:
        description: The host's interfaces on it, up to @max_host_ports@, in the order of their use.
        type: list<HostInterface>
        required: true
        minItems: 1
        maxItems: @max_host_ports@
        keys: [name]
      bmc: {type: BmcAccess, description: This DPU's.}

  PoolClaim:
    fields:
      cluster:
        cpp: Name
        embed: true
        fields:
          tenant: {type: string, required: true, member: namespace_name, description: The Namespace.}
          cluster: {type: string, required: true, member: name, description: The Cluster.}
      name: {type: string, required: true, member: pool, description: The NodePool.}
      uid: {type: string, required: true, member: pool_uid, description: Its UID.}
      generation: {type: int64, always: true, member: pool_generation, description: Its generation when this was ordered.}
      spot: {type: boolean, always: true, member: is_spot, description: Whether its class is spot.}
      # It also tells this claim from an earlier one.
      since: {type: Time, required: true, description: When this was ordered.}
      replaces: {type: string, description: The Machine that it was ordered in place of.}
    declarations: |
      std::string pool_path() const;

  OrderClaim:
    fields:
      order: {type: NamespacedName, embed: true}
      uid: {type: string, required: true, description: Its UID.}

  Machine::Spec:
    description: What the platform team declares.
    rules:
      - rule: self.dpus.all(dpu, has(dpu.bmc) == has(self.bmc))
        fieldPath: .dpus
        message: give the host and every DPU a bmc, or none of them
      - rule: has(self.bmc) == has(oldSelf.bmc)
        fieldPath: .bmc
        message: cannot be added or removed; delete this Machine and create it anew
      - rule: self.?cluster.orValue('') == '' || (has(self.bmc) && self.?tenant.orValue('') != '')
        fieldPath: .cluster
        message: needs a bmc and a tenant; set or clear tenant and cluster together
    fields:
      zone: {type: ZoneName, required: true}
      instanceType: {type: LabelValue, description: "The kind of server, such as gd-8xh100ib-i128."}
      tenant:
        description: >-
          The namespace that holds it, and alone may attach it to VPCs. Changing this or cluster
          releases it, which erases its drives.
        type: string
        maxLength: 63
        rules:
          - rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$')
            message: not a namespace's name; use lower-case letters, digits and '-'
      cluster: {type: string, maxLength: 63, description: A Cluster of the tenant to join; bare metal if absent.}
      bmc: {type: BmcAccess, optional: true, description: The host's.}
      dpus: {type: list<MachineDpu>, required: true, minItems: 1, maxItems: 8, keys: [name], description: "Its DPUs, up to 8."}
      topology:
        description: "Where it is. Its Node has these as labels. On a Fabric with a manager, the cabling gives flavor, fabric, superpod and leafgroup."
        cpp: kube::Labels
        codec: labels
        fields:
          rack: {type: LabelValue, description: Its rack.}
          flavor: {type: string, enum: [infiniband, roce, none], description: Its backend network.}
          fabric: {type: LabelValue, description: Of the backend network.}
          superpod: {type: LabelValue, description: Within the fabric.}
          leafgroup: {type: LabelValue, description: Within the superpod.}
          nvlinkDomain: {type: LabelValue, description: Shared by one NVL72 rack.}
      pool: {type: PoolClaim, optional: true, description: "A NodePool's claim on it. The controller writes this, with tenant and cluster."}
      fabricPorts:
        description: The GUIDs of its InfiniBand ports, where no agent can report them.
        type: list<Guid>
        maxItems: @max_fabric_ports@
        items:
          maxLength: 21
          rules:
            - rule: self.matches('^(0x)?([0-9a-fA-F]{4}:?){3}[0-9a-fA-F]{4}$')
              message: not a GUID; write one in quotes, such as "0x0002c90300a1b2c3"
      order: {type: OrderClaim, optional: true, description: "A MachineOrder's claim on it. The controller writes this, with tenant."}

  BackendStatus:
    description: Its place and partitions on Fabrics that have a manager.
    fields:
      fabric: {type: string, description: The Fabric that has most of its ports.}
      superpod: {type: string, description: "The leafgroups there that share its spine switches, by the name of one of those."}
      leafgroup: {type: string, description: "The leaf switches that it is cabled to, by the name of one of them."}
      vpcUids: {type: list<string>, description: The VPCs whose partitions its ports are confirmed to be in.}

  Step:
    fields:
      action: {type: Action, required: true, description: What is done.}
      dpu: {type: string, member: part, description: To which DPU; the host if absent.}
      component: {type: string, description: To which firmware.}
    declarations: |
      std::string text() const;

  Progress:
    description: Of the first step.
    fields:
      serial: {type: int64, always: true, description: Counts the steps begun.}
      since: {type: Time, description: When it began.}
      memo: {type: string, description: What a new controller must know so as to do nothing twice.}
      message: {type: string, description: What it waits for.}
      blockedBy: {type: string, member: blocker, description: "What refuses to evict a Pod: DisruptionBudget or ApiServer."}

  # The UID tells a Namespace from a later one of the same name.
  Holder:
    fields:
      tenant: {type: string, description: The Namespace.}
      tenantUid: {type: string, description: Its UID.}
      cluster: {type: string, description: The Cluster; none on bare metal.}
    declarations: |
      Name cluster_id() const;
      bool is_a_tenant() const;

  BootOffer:
    description: What its host is being served. It names a token, and holds none.
    fields:
      image: {type: string, description: The NodeImage.}
      data: {type: string, description: A digest of its cloud-init data; absent while there is none to serve.}
      source: {type: string, description: "On bare metal, a digest of the attachment that both came from."}
      token: {type: string, description: The id of its join token.}
      staleBootId: {type: string, description: The boot id that its Node had before this boot.}
      fallback: {type: string, description: "The NodeImage that it ran, until it has joined with a new one."}

  DpuRecord:
    fields:
      enrolment: {type: string, always: true, description: The id of the token that its bundle was given.}
      run: {type: string, always: true, description: The run of its data plane; empty while that is not forwarding.}
      steadySince: {type: Time, description: Since when it has forwarded without a break.}
      staleRun: {type: string, always: true, description: The run from before it was last reflashed or switched off.}
      user: {type: string, description: The only user with its rights; absent if an earlier release enrolled it.}

  Update:
    opaque: true
    fields:
      rollout: {type: string, required: true}
      revision: {type: string, required: true}
      profile: {type: Profile}

  FailedUpdate:
    dense: true
    fields:
      revision: {type: string, description: What failed.}
      cause: {type: string, description: Why.}

  Disruption::Removal:
    unset: none
    values: {WhenIdle: when_idle, Now: now}

  Disruption::Prefill:
    unset: none
    values: {Queued: queued, AwaitingReplacement: awaiting_replacement, AwaitingIdleTimeout: awaiting_idle, TimeoutExceeded: timed_out}

  # It is decided anew whenever the cluster can be seen, so it ends with its cause.
  Disruption:
    description: What is to become of its Node, and why.
    fields:
      marks: {type: list<string>, description: An admin's reasons for a cordon.}
      faults: {type: list<string>, description: The faults that are acted on.}
      held: {type: list<string>, description: Those that its pool's limit holds back.}
      pending: {type: State, description: The state that it enters once it is idle.}
      urgent: {type: State, description: The state that it enters now.}
      removal: {type: Disruption::Removal, description: When its pool gives it up.}
      prefill: {type: Disruption::Prefill, description: How far its replacement has come.}
      prefillSince: {type: Time, description: When that last changed.}
      disableUnhealthyNodeEviction: {type: boolean, formerly: sparesFaulty, member: only_cordons, description: "Whether faults only cordon it, as its pool asks."}
      profile: {type: string, description: The NodeImage that its pool has staged.}
      flaps: {type: list<Time>, description: When its links have lately begun to flap.}
      reboots: {type: list<Time>, description: When faults have lately rebooted it.}
    declarations: |
      bool is_prefilling() const;
      bool is_replaced() const;
      // The state that it must enter at once, or as soon as it is idle; unknown if there is none.
      State at_once() const;
      State once_idle() const;

  # Kept while a Machine that a pool has lost is out of service, so that a pool with a bad signal cannot
  # use up the spares; and for longer if it failed to boot, so that a bad image is noticed.
  Loss:
    description: The pool that last lost it to a fault or a failed boot.
    fields:
      cluster:
        cpp: Name
        embed: true
        fields:
          tenant: {type: string, member: namespace_name, description: The Namespace.}
          cluster: {type: string, member: name, description: The Cluster.}
      poolUid: {type: string, description: The NodePool's UID.}
      faulty: {type: boolean, member: was_faulty, description: Whether that was for a fault.}
      profile: {type: string, description: The NodeImage that it failed to boot.}
      since: {type: Time, description: When.}
      bootFailures: {type: integer, description: How often in a row it has failed to boot that image.}

  FormerPool:
    description: The pool that it last left for a fault or a failure, until it is next delivered.
    fields:
      name: {type: string, member: path, description: "The Namespace, Cluster and NodePool."}
      left: {type: Time, description: When.}
      replacedBy: {type: string, description: The Machine that was ordered in its place.}

  Return:
    description: The tenant that it comes from, until it is a spare again, or is out of service though it was clean.
    fields:
      tenant: {type: string, description: The Namespace.}
      spot: {type: boolean, member: is_spot, description: Whether its class was spot.}
      suspicion: {type: string, description: The fault or failure for which it is tested again.}

  Erasure:
    fields:
      serial: {type: string, description: The drive's serial number.}
      method: {type: string, description: "NVMeSanitize, NVMeFormat, ATASecureErase or Overwrite, by the agent; or Redfish, by the BMC."}
      time: {type: Time, description: When the controller learned that it was done.}

  HostRecord:
    description: What has been done to make its host fit for a tenant.
    fields:
      tpm: {type: string, description: The SHA-256 of its TPM's endorsement key; absent until that is enrolled.}
      attested: {type: Time, description: When its measurements last passed. Absent from its delivery until they pass again.}
      mismatch: {type: string, description: "Why they last failed, until they pass."}
      firmware: {type: string, description: A digest of the firmware versions with which they last passed.}
      parts: {type: map<string>, description: What its agent last found in it.}
      rocePorts: {type: list<Mac>, description: "Its Ethernet ports that can do RDMA, as its agent found them."}
      erasures: {type: map<Erasure>, description: "By drive, how and when it has been erased since its last tenant."}
      erased: {type: Time, description: When every drive on record had been.}
      uefiPassword: {type: boolean, member: has_uefi_password, description: Whether its firmware's setup has been given a password.}
    declarations: |
      // Whether nothing of a tenant's can be on it.
      bool is_clean() const;
      void mark_as_used();

  BmcPassword:
    fields:
      secret: {type: string, description: The Secret in nimbus-system that holds it.}
      rotation: {type: string, description: The nimbus.dev/rotate-passwords that it was made for.}

  PowerRecord:
    description: The PowerRequest that was last taken up.
    fields:
      request: {type: string, description: Its UID.}
      running: {type: boolean, member: is_running, description: Whether the present steps are for it.}
      failure: {type: string, description: Why it was not carried out.}

  MachineStatus:
    description: What has been observed.
    afterRead: complete_loss
    fields:
      conditions: {type: Conditions, maxItems: 32, parentCodec: machine_conditions, description: "Ready, PhaseState and the health checks."}
      state: {type: State, description: "Where it is in its life, such as onboard, ready, production or triage."}
      since: {type: Time, description: When it entered that state.}
      cause: {type: string, description: Why it did.}
      failedIn: {type: State, description: The state from which it last went to fail.}
      failedStep: {type: Action, optional: true, description: "While it is in fail, the step that sent it there, if one did."}
      steps: {type: list<Step>, description: What is left to do in this state. The first is under way.}
      progress: {type: Progress, always: true}
      request: {type: string, description: The last nimbus.dev/request that was taken up.}
      claim: {type: Holder, description: The Namespace that spec.tenant was first seen to name.}
      holder: {type: Holder, description: Who has its ports.}
      boot: {type: BootOffer}
      dpus: {type: map<DpuRecord>, description: "By DPU, its enrolment, its user, and since when it has forwarded without a break."}
      certifiedParts: {type: map<string>, description: The models and serial numbers that it had in Onboard.}
      drives: {type: map<string>, description: "The drives that its BMC or its agent has listed, by path. Erasing must find them all."}
      host: {type: HostRecord}
      fabricPorts: {type: list<FabricPort>, description: Its InfiniBand ports.}
      backend: {type: BackendStatus}
      verified: {type: Time, description: When the Zone's verifications last ended on it.}
      bmcPasswords: {type: map<BmcPassword>, description: "By DPU, or under HOST: the password that its BMC has been given."}
      profile: {type: Profile, description: The firmware and network settings that have been rolled out to it.}
      update: {type: Update, optional: true, description: What it is taking from a rollout.}
      failedUpdates: {type: map<FailedUpdate>, description: "By rollout or NodeImage, the last revision that failed on it, and why."}
      checks: {stored: false, cpp: Checks, description: These are stored as conditions.}
      disruption: {type: Disruption, formerly: duty}
      loss: {type: Loss}
      formerPool: {type: FormerPool}
      returning: {type: Return}
      releasedClaim: {type: Time, formerly: vacated, description: The `since` of the last claim that it has released.}
      power: {type: PowerRecord}
    declarations: |
      const Profile& target() const;
      bool is_suspect() const;
      bool is_at(Action action) const;
      // Whether release d1cc057 delivered it, so that it has not been locked down or attested.
      bool predates_lockdown() const;

  Machine:
    description: >-
      A bare-metal server and its DPUs. Given BMCs, Nimbus takes it from first power-on to a tenant
      and back. Without, someone else boots it, and Nimbus only connects it.
    resource:
      kind: Machine
      plural: machines
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Zone, type: string, jsonPath: .spec.zone}
        - {name: Type, type: string, jsonPath: .spec.instanceType}
        - {name: Tenant, type: string, jsonPath: .spec.tenant}
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - {name: Pool, type: string, jsonPath: .spec.pool.name}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Step, type: string, jsonPath: '.status.steps[0].action'}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: Machine::Spec, required: true}
      status: {type: MachineStatus}
    annotations:
      nimbus.dev/request:
        description: 'A state, "retry" or "enrol"; a word that makes it new; and optionally a note, such as "by ann: RMA 7".'
        member: request
      nimbus.dev/certified:
        description: The status's `since`, once a technician has certified it in that stay in Onboard.
        member: certified
      nimbus.dev/rotate-passwords:
        description: Whenever this changes, each of its BMCs gets a new password.
        member: password_rotation
      nimbus.dev/console:
        description: The console server writes this while a boot is overdue. It has the serial of that step, and the console's last lines.
        member: console
    declarations: |
      // Its spec once it is given to that tenant and cluster, either of which may be empty.
      Spec assigned_to(const Name& cluster, std::optional<PoolClaim> claim = {}) const;
      // Without a BMC, someone else boots it and Nimbus only connects it.
      bool is_managed() const;
      // The Cluster that it has been given to.
      Name cluster_id() const;
      bool has_released_claim() const;
      // Nothing once it has left the pool, or has been given to someone else by hand.
      const PoolClaim* pool_claim() const;
      // Nothing once it has been given to someone else by hand.
      const OrderClaim* order_claim() const;
      // Whether that Namespace may use its power and its console.
      bool is_open_to(const std::string& namespace_name) const;
      // Whether it was ordered in place of `other`, during or after that one's latest stay in a pool.
      bool replaces(const Machine& other) const;
      // A key of spec.topology, such as "leafgroup", as the cabling gives it or else as declared.
      std::string location(const std::string& level) const;
      // By part.
      std::map<std::string, BmcAccess> bmcs() const;

  MachineSummary:
    description: What `nimbus status` shows of a Machine. It is stored in a ConfigMap; see api/reports.h.
    fields:
      name: {type: string}
      zone: {type: string}
      type: {type: string, member: instance_type}
      rack: {type: string}
      tenant: {type: string}
      cluster: {type: string}
      pool: {type: string}
      state: {type: State, onError: leave_unknown}
      since: {type: Time}
      ready: {type: Readiness, embed: true}
      inProgress: {type: boolean, member: is_in_progress, description: It is not Ready only because ordinary work on it is under way.}
      waitsFor: {type: string}
      checks: {type: object, cpp: Checks, codec: check_summaries}
    declarations: |
      static MachineSummary of(const Machine& machine);
