# What the controller keeps installed in each cluster.

# These let a kubelet trade its token for a certificate, and renew that.
forNodes:
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-bootstrap"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
    subjects: &joining
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:nimbus-nodes"}
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-certificate"}
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
    subjects: *joining
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-renewal"}
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}

forPools:
  # For the tenant to bind: the first to people, and the second to an autoscaler as well.
  - kind: ClusterRole
    metadata: {name: "nimbus:node-pool-viewer"}
    rules:
      - {apiGroups: [compute.coreweave.com], resources: [nodepools], verbs: [get, list, watch]}
  - kind: ClusterRole
    metadata: {name: "nimbus:node-pool-editor"}
    rules:
      - apiGroups: [compute.coreweave.com]
        resources: [nodepools, nodepools/scale]
        verbs: [get, list, watch, create, update, patch, delete]
  - kind: CustomResourceDefinition
    metadata: {name: nodepools.compute.coreweave.com}
    spec:
      group: compute.coreweave.com
      scope: Cluster
      names: {kind: NodePool, listKind: NodePoolList, plural: nodepools, singular: nodepool}
      conversion: {strategy: None}
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources:
            status: {}
            scale: {specReplicasPath: .spec.targetNodes, statusReplicasPath: .status.currentNodes}
          additionalPrinterColumns:
            - {name: Instance Type, type: string, jsonPath: .spec.instanceType}
            - {name: Target, type: integer, jsonPath: .status.targetNodes}
            - {name: Queued, type: integer, jsonPath: .status.queuedNodes}
            - {name: InProgress, type: integer, jsonPath: .status.inProgress}
            - {name: Current, type: integer, jsonPath: .status.currentNodes}
            - {name: Prefill, type: integer, jsonPath: .status.prefillNodes}
            - {name: Validated, type: string, jsonPath: '.status.conditions[?(@.type=="Validated")].reason'}
            - {name: Capacity, type: string, jsonPath: '.status.conditions[?(@.type=="Capacity")].reason'}
            - {name: Quota, type: string, jsonPath: '.status.conditions[?(@.type=="Quota")].reason'}
            - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
            - {name: Target-Racks, type: integer, priority: 1, jsonPath: .status.rackStatus.target}
            - {name: Current-Racks, type: integer, priority: 1, jsonPath: .status.rackStatus.current}
            - {name: Queued-Racks, type: integer, priority: 1, jsonPath: .status.rackStatus.queued}
          schema:
            openAPIV3Schema:
              description: A number of Nodes of one instance type, which Nimbus delivers and keeps healthy.
              type: object
              required: [spec]
              properties:
                metadata:
                  type: object
                  properties:
                    name: {type: string, maxLength: 63}
                spec:
                  description: What the tenant asks for.
                  type: object
                  required: [instanceType]
                  x-kubernetes-validations:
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
                  properties:
                    instanceType:
                      description: The kind of server, such as gd-8xh100ib-i128. It cannot be changed.
                      type: string
                      minLength: 1
                      maxLength: 63
                      x-kubernetes-validations: &fixed
                        - rule: self == oldSelf
                          message: cannot be changed; create another NodePool
                    computeClass:
                      description: A default pool draws on the tenant's reservation first, and a spot one never. It cannot be changed.
                      type: string
                      enum: [default, spot]
                      default: default
                      x-kubernetes-validations: *fixed
                    targetNodes: {type: integer, minimum: 0, maximum: @max_pool_nodes@, description: How many Nodes it should have.}
                    targetRacks: {type: integer, minimum: 0, maximum: 5000, description: How many racks of 18 Nodes it should have.}
                    autoscaling: {type: boolean, default: false, description: Whether an autoscaler may move targetNodes.}
                    minNodes: {type: integer, minimum: 0, maximum: @max_pool_nodes@, default: 0, description: The lowest that an autoscaler goes.}
                    maxNodes: {type: integer, minimum: 0, maximum: @max_pool_nodes@, default: 0, description: The highest that an autoscaler goes.}
                    nodeLabels:
                      description: Kept on its Nodes and their VPCAttachments. Keys of coreweave.com, coreweave.cloud and nimbus.dev are never applied.
                      type: object
                      maxProperties: @max_pool_entries@
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: &label-value '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$'
                    nodeAnnotations:
                      description: Likewise, up to 100 kB in all.
                      type: object
                      maxProperties: @max_pool_entries@
                      additionalProperties: {type: string, maxLength: 65536}
                    nodeTaints:
                      description: Likewise, but a start-up taint such as node.cilium.io/agent-not-ready is set only once.
                      type: array
                      maxItems: @max_pool_entries@
                      items:
                        type: object
                        required: [key, effect]
                        properties:
                          key: {type: string, minLength: 1, maxLength: 317, description: Its key.}
                          value: {type: string, maxLength: 63, pattern: *label-value, description: Its value.}
                          effect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute], description: Its effect.}
                          timeAdded: {type: string, format: date-time, description: Ignored.}
                    vpcs:
                      description: VPCs of the tenant that its Nodes are in, beside their cluster's.
                      type: array
                      maxItems: @max_pool_vpcs@
                      x-kubernetes-list-type: set
                      items: {type: string, maxLength: 30, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                    lifecycle:
                      description: How it gives Nodes up.
                      type: object
                      default: {}
                      properties:
                        scaleDownStrategy:
                          description: Over its target, IdleOnly waits for idle Nodes, and PreferIdle drains busy ones if it must.
                          type: string
                          enum: [IdleOnly, PreferIdle]
                          default: IdleOnly
                        disableUnhealthyNodeEviction: {type: boolean, default: false, description: Whether faults only cordon.}
                    image:
                      description: What its Nodes boot. By default, the newest stable image.
                      type: object
                      x-kubernetes-validations:
                        - rule: self.?name.orValue('') == '' || (self.?kernel.orValue('') == '' && self.releaseTrain == 'stable')
                          fieldPath: .name
                          message: names one image; leave kernel empty and releaseTrain stable
                      properties:
                        name: {type: string, maxLength: 63, description: One image.}
                        kernel: {type: string, maxLength: 63, description: "A kernel version, such as 6.8."}
                        releaseTrain: {type: string, enum: [stable, latest], default: stable, description: Latest has stable's images too.}
                    gpu:
                      description: Ignored if image is set.
                      type: object
                      properties:
                        version: {type: string, maxLength: 63, description: 'The driver''s major version, such as "580"; the newest by default.'}
                    nodeConfigurationUpdateStrategy:
                      description: When a new profile is staged.
                      type: object
                      default: {}
                      properties:
                        type:
                          description: After an edit of image or gpu; only by annotation; or after platform releases too. RolloutOnCommand stages as the first does, and can reboot the Nodes into it.
                          type: string
                          enum: [OnSpecUpdate, Manual, Always, RolloutOnCommand]
                          default: OnSpecUpdate
                    schedulingPriority:
                      description: Which of the tenant's pools gets a Machine first, among those that wait for one type and class.
                      type: object
                      properties:
                        value: {type: integer, format: int32, minimum: -2147483648, maximum: 2147483647, description: Higher goes first; 0 by default.}
                    prefill:
                      description: Replaces a Node that is marked for triage before it goes. Off if absent.
                      type: object
                      properties:
                        enabled: {type: boolean, default: true, description: Whether new prefills start.}
                        timeout: {type: string, maxLength: 32, default: 24h, description: For how long a replaced Node may stay busy; at most 24h.}
                        maxNodes: {type: integer, minimum: 1, maximum: @max_prefill_nodes@, default: 3, description: How many run at once.}
                status:
                  description: What has been observed.
                  type: object
                  properties:
                    observedGeneration: {type: integer, format: int64, description: The generation that it is about.}
                    targetNodes: {type: integer, description: "Its target in Nodes, even if given in racks."}
                    queuedNodes: {type: integer, description: Those that await capacity.}
                    inProgress: {type: integer, description: Those that are assigned and booting.}
                    currentNodes: {type: integer, description: "Those that have joined, even if cordoned."}
                    prefillNodes: {type: integer, description: Those that are being replaced by prefill.}
                    bootingNodes: {type: array, items: {type: string}, description: The names of those in progress.}
                    nodes: {type: array, items: {type: string}, description: The names of the rest.}
                    rackStatus:
                      description: The same in racks.
                      type: object
                      properties:
                        target: {type: integer, description: Those wanted.}
                        current: {type: integer, description: Those that have joined.}
                        queued: {type: integer, description: Those that await capacity.}
                    nodeProfile: {type: string, description: The profile that new Nodes boot.}
                    nodeProfileRequest: {type: string, description: "The image and gpu fields, as they were last seen."}
                    pendingNodeConfiguration:
                      description: A newer profile that has not been staged.
                      type: object
                      properties: &profile
                        nodeProfile: {type: string, description: Its id.}
                        createdAt: {type: string, description: When it was found or staged.}
                        summary: {type: array, items: {type: string}, description: Its versions.}
                    nodeConfigurationRevisions:
                      description: The profiles that have been staged, oldest first.
                      type: array
                      items:
                        type: object
                        properties:
                          <<: *profile
                          activeNodes: {type: integer, description: How many Nodes run it.}
                          disabled: {type: boolean, description: Whether it has failed to boot too often to be delivered.}
                    conditions:
                      description: Validated, AtTarget, Capacity, Quota and others.
                      type: array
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
