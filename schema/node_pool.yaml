# A NodePool has CoreWeave's group, and lives in its tenant's own cluster. The tenant can even change its
# definition there, so the reader's checks are the only ones that count.
includes: [kube/condition.h, kube/scheduling.h]
uses: [cluster]

types:
  NodeCount: {type: integer, minimum: 0, maximum: @max_pool_nodes@}

  ScaleDownStrategy:
    cpp: bool
    member: drains_busy
    values: {IdleOnly: "false", PreferIdle: "true"}

  NodePool::Updates:
    values: {OnSpecUpdate: on_spec_update, Manual: manual, Always: always, RolloutOnCommand: rollout_on_command}

  NodePool::Prefill:
    description: Replaces a Node that is marked for triage before it goes. Off if absent.
    fields:
      enabled: {type: boolean, default: true, initial: "false", description: Whether new prefills start.}
      timeout:
        description: For how long a replaced Node may stay busy; at most 24h.
        type: string
        maxLength: 32
        default: 24h
        initial: 24h
        cpp: std::optional<Duration>  # Nothing if it cannot be read.
        codec: go_duration
        readOnly: true
      maxNodes: {type: integer, minimum: 1, maximum: @max_prefill_nodes@, default: 3, description: How many run at once.}

  # What it asks of its profile. An empty part matches any.
  NodePool::ProfileSelector:
    fields:
      image:
        description: What its Nodes boot. By default, the newest stable image.
        rules:
          - rule: self.?name.orValue('') == '' || (self.?kernel.orValue('') == '' && self.releaseTrain == 'stable')
            fieldPath: .name
            message: names one image; leave kernel empty and releaseTrain stable
        fields:
          name: {type: string, maxLength: 63, description: One image.}
          kernel: {type: string, maxLength: 63, description: "A kernel version, such as 6.8."}
          releaseTrain: {type: string, enum: [stable, latest], default: stable, initial: "{}", member: train, description: Latest has stable's images too.}
      gpu:
        description: Ignored if image is set.
        fields:
          version: {type: string, maxLength: 63, member: gpu_driver, description: 'The driver''s major version, such as "580"; the newest by default.'}
    declarations: |
      std::string text() const;

  NodePool::Spec:
    description: What the tenant asks for.
    afterRead: complete_pool
    rules:
      - rule: has(self.targetNodes) != has(self.targetRacks)
        fieldPath: .targetNodes
        message: set exactly one of targetNodes and targetRacks
      - rule: "!has(self.targetRacks) || self.instanceType.matches('^gb[23]00-')"
        fieldPath: .targetRacks
        message: is only for rack types, such as gb200-4x; use targetNodes
      - rule: "!self.instanceType.matches('^gb[23]00-') || !has(self.targetNodes) || self.targetNodes % 18 == 0"
        fieldPath: .targetNodes
        message: this type comes in whole racks; use a multiple of 18, or targetRacks
      - rule: "!self.instanceType.matches('^gb[23]00-') || !self.autoscaling"
        fieldPath: .autoscaling
        message: is not for rack types; set the target yourself
    fields:
      instanceType:
        description: The kind of server, such as gd-8xh100ib-i128. It cannot be changed.
        type: string
        required: true
        minLength: 1
        maxLength: 63
        rules: &fixed
          - rule: self == oldSelf
            message: cannot be changed; create another NodePool
      # Once it has been read, this is in Nodes even where it was given in racks.
      targetNodes: {type: NodeCount, member: target, description: How many Nodes it should have.}
      targetRacks: {type: NodeCount, maximum: 5000, description: How many racks of 18 Nodes it should have.}
      computeClass:
        description: A default pool draws on the tenant's reservation first, and a spot one never. It cannot be changed.
        type: ComputeClass
        rules: *fixed
      autoscaling: {type: boolean, default: false, description: Whether an autoscaler may move targetNodes.}
      minNodes: {type: NodeCount, default: 0, description: The lowest that an autoscaler goes.}
      maxNodes: {type: NodeCount, default: 0, description: The highest that an autoscaler goes.}
      nodeLabels:
        description: Kept on its Nodes and their VPCAttachments. Keys of coreweave.com, coreweave.cloud and nimbus.dev are never applied.
        type: map<LabelValue>
        maxProperties: @max_pool_entries@
        member: labels
      nodeAnnotations: {type: map<string>, maxProperties: @max_pool_entries@, items: {maxLength: 65536}, member: annotations, description: "Likewise, up to 100 kB in all."}
      nodeTaints: {type: list<kube::Taint>, maxItems: @max_pool_entries@, member: taints, description: "Likewise, but a start-up taint such as node.cilium.io/agent-not-ready is set only once."}
      vpcs:
        description: VPCs of the tenant that its Nodes are in, beside their cluster's.
        type: list<string>
        maxItems: @max_pool_vpcs@
        x-kubernetes-list-type: set
        items: {maxLength: 30, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
      lifecycle:
        description: How it gives Nodes up.
        default: {}
        fields:
          scaleDownStrategy: {type: ScaleDownStrategy, default: IdleOnly, description: "Over its target, IdleOnly waits for idle Nodes, and PreferIdle drains busy ones if it must."}
          disableUnhealthyNodeEviction: {type: boolean, default: false, member: only_cordons, description: Whether faults only cordon.}
      profile_selector: {type: NodePool::ProfileSelector, embed: true}
      nodeConfigurationUpdateStrategy:
        description: When a new profile is staged.
        default: {}
        fields:
          type:
            description: >-
              After an edit of image or gpu; only by annotation; or after platform releases too.
              RolloutOnCommand stages as the first does, and can reboot the Nodes into it.
            type: NodePool::Updates
            default: OnSpecUpdate
            member: updates
      prefill: {type: NodePool::Prefill}
      schedulingPriority:
        description: Which of the tenant's pools gets a Machine first, among those that wait for one type and class.
        fields:
          value: {type: integer, format: int32, minimum: -2147483648, maximum: 2147483647, member: priority, description: Higher goes first; 0 by default.}
      parse_error: {stored: false, cpp: std::string, description: Why it cannot be read. Such a pool neither grows nor shrinks.}
    declarations: |
      // The NVL72 types, which come in whole racks.
      bool is_of_racks() const;

  NodeProfile:
    description: A Node's configuration. Its id is the name of a NodeImage.
    dense: true
    fields:
      nodeProfile: {type: string, member: id, description: Its id.}
      createdAt: {type: string, description: When it was found or staged.}
      summary: {type: list<string>, maxItems: @max_pool_entries@, description: Its versions.}
      activeNodes: {type: integer, description: How many Nodes run it.}
      disabled: {type: boolean, description: Whether it has failed to boot too often to be delivered.}

  PendingProfile:
    type: NodeProfile
    fields: {activeNodes: null, disabled: null}

  NodePool::Racks:
    dense: true
    fields:
      target: {type: integer, description: Those wanted.}
      current: {type: integer, description: Those that have joined.}
      queued: {type: integer, description: Those that await capacity.}

  NodePool::Status:
    description: What has been observed.
    fields:
      observedGeneration: {type: int64, always: true, description: The generation that it is about.}
      targetNodes: {type: integer, always: true, member: target, description: "Its target in Nodes, even if given in racks."}
      queuedNodes: {type: integer, always: true, member: queued, description: Those that await capacity.}
      inProgress: {type: integer, always: true, description: Those that are assigned and booting.}
      currentNodes: {type: integer, always: true, member: current, description: "Those that have joined, even if cordoned."}
      prefillNodes: {type: integer, always: true, member: prefilling, description: Those that are being replaced by prefill.}
      rackStatus: {type: NodePool::Racks, optional: true, member: racks, description: The same in racks.}
      bootingNodes: {type: list<string>, maxItems: @max_pool_nodes@, member: booting, description: The names of those in progress.}
      nodes: {type: list<string>, maxItems: @max_pool_nodes@, description: The names of the rest.}
      nodeProfile: {type: string, member: profile, description: The profile that new Nodes boot.}
      nodeProfileRequest: {type: string, member: profile_selector, description: "The image and gpu fields, as they were last seen."}
      pendingNodeConfiguration: {type: PendingProfile, optional: true, member: pending, description: A newer profile that has not been staged.}
      nodeConfigurationRevisions: {type: list<NodeProfile>, maxItems: @max_pool_entries@, member: revisions, description: "The profiles that have been staged, oldest first."}
      conditions:
        description: Validated, AtTarget, Capacity, Quota and others.
        type: Conditions
        maxItems: null
        cpp: kube::Conditions
        member: conditions
        parentCodec: pool_conditions

  NodePool:
    description: A number of Nodes of one instance type, which Nimbus delivers and keeps healthy.
    resource:
      group: compute.coreweave.com
      kind: NodePool
      plural: nodepools
      scope: Cluster
      maxNameLength: 63
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.targetNodes, statusReplicasPath: .status.currentNodes}
      columns:
        - {name: Instance Type, type: string, jsonPath: .spec.instanceType}
        - {name: Target, type: integer, jsonPath: .status.targetNodes}
        - {name: Queued, type: integer, jsonPath: .status.queuedNodes}
        - {name: InProgress, type: integer, jsonPath: .status.inProgress}
        - {name: Current, type: integer, jsonPath: .status.currentNodes}
        - {name: Prefill, type: integer, jsonPath: .status.prefillNodes}
        - {name: Validated, type: string, jsonPath: '.status.conditions[?(@.type=="Validated")].reason'}
        - {name: Capacity, type: string, jsonPath: '.status.conditions[?(@.type=="Capacity")].reason'}
        - {name: Quota, type: string, jsonPath: '.status.conditions[?(@.type=="Quota")].reason'}
        - Age
        - {name: Target-Racks, type: integer, priority: 1, jsonPath: .status.rackStatus.target}
        - {name: Current-Racks, type: integer, priority: 1, jsonPath: .status.rackStatus.current}
        - {name: Queued-Racks, type: integer, priority: 1, jsonPath: .status.rackStatus.queued}
    afterRead: shorten_annotations
    # Reading it never fails, since a pool that is not seen loses its Nodes.
    fields:
      spec: {type: NodePool::Spec, required: true, onError: keep_only_the_error}
      status: {type: NodePool::Status, onError: leave_unknown}
    annotations:
      compute.coreweave.com/stage-profile: {member: staging_request, description: The profile that its tenant asks to have staged.}
      compute.coreweave.com/roll-out: {member: rollout, description: The profile that its Nodes are to be rebooted into.}
    declarations: |
      static constexpr const char* name_label = "compute.coreweave.com/node-pool";
      static constexpr const char* uid_label = "compute.coreweave.com/node-pool-uid";
      static constexpr int rack_size = 18;
      static constexpr size_t max_in_a_cluster = 256;
