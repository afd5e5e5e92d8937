# Back-end networks: those that join GPUs by RDMA, without passing through a DPU.
includes: [api/infiniband.h]
uses: [common]

types:
  Guid: {type: string, cpp: Guid}
  PKey: {type: string, cpp: PKey}

  SwitchPort:
    ordered: true
    fields:
      switchGuid: {type: Guid, description: The GUID of the switch.}
      switchPort: {type: integer, member: number, description: The number of the switch's port.}

  FabricPort:
    fields:
      guid: {type: Guid, required: true, description: The port's GUID.}
      name: {type: string, description: "Its adapter and number, such as mlx5_0/1."}
      fabric: {type: string, description: The Fabric whose manager has found it; absent if none has.}
      switch: {type: string, member: switch_name, description: The name of the switch that it is cabled to.}
      place: {type: SwitchPort, embed: true}
      lid: {type: integer, description: Its address; absent while its link is down.}
      pkeys: {type: list<PKey>, description: "Its table of partition keys, as it was read back."}
    declarations: |
      // Such as "port 3 of switch leaf-1".
      std::string where() const;

  Fabric::Manager::Type:
    values: {OpenSM: opensm, UFM: ufm}

  Fabric::Manager:
    description: The subnet manager of an InfiniBand network, through which Nimbus keeps tenants apart.
    fields:
      type: {type: Fabric::Manager::Type, required: true, description: "OpenSM, with nimbus-fabric-agent beside it; or NVIDIA UFM."}
      url:
        description: That of the agent or of UFM, such as https://192.0.2.7:8147.
        type: string
        required: true
        maxLength: 300
        rules:
          - rule: self.matches('^https://[-.:A-Za-z0-9\\[\\]]+/?$')
            message: not a server's URL; write one such as https://192.0.2.7:8147
      secret:
        description: A Secret in nimbus-system with token, and ca.crt or pinned.crt. For UFM, username and password may replace token.
        type: ObjectName
        required: true
        maxLength: 253
      switchesEnforce:
        description: For UFM, whose API does not say. Set it once you have seen part_enforce both in its opensm.conf.
        type: boolean

  Fabric::Tenancy:
    unset: isolated
    values: {Shared: shared, SingleTenant: single_tenant}

  Fabric::KeyRange:
    description: The keys that Nimbus may give to VPCs. It passes over any that another partition has.
    rules:
      # The API server checks the default {} before it fills in the fields.
      - rule: "!has(self.first) || self.first <= self.last && self.last - self.first < @max_partitions@"
        message: must run upwards, over at most @max_partitions@ keys
    fields:
      first: {type: integer, minimum: 1, maximum: @max_pkey@, default: 4096, description: The lowest; 0x1000 by default.}
      last: {type: integer, minimum: 1, maximum: @max_pkey@, default: 8191, description: The highest; 0x1fff by default.}

  Fabric::Spec:
    description: What the platform team declares.
    rules:
      - rule: has(self.manager) != has(self.tenancy)
        message: set either manager, so that Nimbus isolates tenants, or tenancy, to declare that it does not
      - rule: has(self.tenant) == (self.?tenancy.orValue('') == 'SingleTenant')
        fieldPath: .tenant
        message: is required with tenancy SingleTenant, and goes only with that
      - rule: "!has(self.manager) || !has(self.machineSelector)"
        fieldPath: .machineSelector
        message: a manager finds its Machines by their ports; remove this
    fields:
      manager: {type: Fabric::Manager, optional: true}
      tenancy:
        description: >-
          For a network with no manager, such as RoCE. With Shared, its Machines go to any tenant,
          and all can reach each other. With SingleTenant, they go to one.
        type: Fabric::Tenancy
      tenant: {type: ObjectName, maxLength: 63, description: The one Namespace that may have its Machines.}
      machineSelector:
        description: With no manager, it covers these Machines, and those whose spec.topology.fabric names it.
        type: LabelSelector
        optional: true
        member: machines
        fields: {matchLabels: {description: Labels that a Machine must have.}}
      partitionKeys: {type: Fabric::KeyRange, default: {}, member: keys}
      portGbps: {type: integer, minimum: 1, maximum: 100000, description: "A port below this rate is slow. By default, the rate of most ports of its instance type."}
      checkSeconds: {type: Seconds, default: 5, member: check, description: Between readings of the fabric while nothing is changing.}
      flapSeconds: {type: Seconds, default: 600, member: flap_window, description: A link that goes down three times within this is flapping.}

  Fabric::Partition:
    fields:
      vpc: {type: NamespacedName, required: true, description: The VPC that it is for.}
      vpcUid: {type: string, required: true, description: That VPC's UID.}
      pkey: {type: PKey, required: true, description: Its key.}
      machines: {type: integer, always: true, description: How many Machines are confirmed to be in it.}

  Fabric::DisabledPort:
    fields:
      place: {type: SwitchPort, embed: true}
      machine: {type: string, description: The Machine that is cabled to it.}
      tenant: {type: string, description: Who held that. The port is enabled again once they do not.}
      claimed: {type: Guid, description: The GUID that appeared on it.}

  Fabric::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      machines: {type: integer, always: true, description: How many Machines it covers.}
      switches: {type: integer, description: How many switches it has.}
      partitions: {type: list<Fabric::Partition>, maxItems: @max_partitions@, description: The keys that VPCs hold.}
      disabledPorts: {type: list<Fabric::DisabledPort>, description: "The switch ports that Nimbus has disabled, because a Machine claimed a GUID that is not its own."}

  Fabric:
    description: >-
      A back-end network. With a subnet manager, each VPC that asks gets an InfiniBand partition on
      it. A Machine with back-end ports that no Fabric covers goes to no tenant.
    resource:
      kind: Fabric
      plural: fabrics
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Manager, type: string, jsonPath: .spec.manager.type}
        - {name: Tenancy, type: string, jsonPath: .spec.tenancy}
        - {name: Machines, type: integer, jsonPath: .status.machines}
        - {name: Switches, type: integer, jsonPath: .status.switches}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: Fabric::Spec, required: true}
      status: {type: Fabric::Status}
    declarations: |
      bool is_managed() const;
      const Partition* partition_of(const std::string& vpc_uid) const;
