# What is rolled out over a fleet: firmware, and a Zone's network settings.
uses: [network]

types:
  Component::Target:
    values: {Host: host, DPU: dpu}

  Component::Activation:
    values: {PowerCycle: power_cycle, BMCRestart: bmc_restart}

  Component:
    fields:
      target: {type: Component::Target, required: true, description: Whose BMC has it.}
      id: {type: string, required: true, minLength: 1, maxLength: 100, description: 'Its id in that BMC''s FirmwareInventory; on a Dell, what follows "__".'}
      version: {type: string, required: true, minLength: 1, maxLength: 200, description: As the BMC will report it.}
      image: {type: Artifact, required: true, description: What is flashed.}
      activation: {type: Component::Activation, default: PowerCycle, description: What brings it into force. A bundle needs neither.}

  NetworkSettings:
    fields:
      mtu: {type: Mtu, description: The MTU of hosts. The fabric's must be at least 50 more.}
      leaseSeconds: {type: LeaseSeconds, description: How long DHCP leases last.}
      dataplane: {type: config::Tuning, always: true, description: Overrides for every data plane's platform config. A change restarts them.}

  # A Machine has both parts, and a rollout one. A digest of its JSON names a rollout's revision.
  Profile:
    opaque: true
    fields:
      firmware: {type: list<Component>, optional: true}
      network: {type: NetworkSettings, optional: true}
    declarations: |
      // With the parts that `other` has.
      Profile with(const Profile& other) const {
        return {other.firmware ? other.firmware : firmware, other.network ? other.network : network};
      }

  RolloutPolicy:
    fields:
      maxUnavailable: {type: integer, minimum: 1, maximum: 10000, default: 1, description: "How many Machines may be taking it at once, after the first has passed."}
      paused: {type: boolean, description: No further Machine begins while this is true.}
      attempt: {type: integer, minimum: 0, maximum: 1000000, description: "Raise it to go on after a failure, as `nimbus rollout resume` does."}

  RolloutStatus:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      rollout:
        description: How far the newest change has got.
        fields:
          machines: {type: integer, always: true, description: Those in service that it concerns.}
          updated: {type: integer, always: true, description: Those that have it.}
          updating: {type: integer, always: true, description: Those that are taking it.}
          proven: {type: Profile, description: The newest that a canary has passed with. New Machines get this.}
          previous: {type: Profile, description: What was proven before that.}

  FirmwareBaseline::Spec:
    description: What the platform team declares.
    fields:
      machineSelector:
        description: The Machines that it is for; all if absent. Of several baselines, the oldest counts.
        type: LabelSelector
        member: machines
        fields: {matchLabels: {description: Labels that a Machine must have.}}
      components:
        description: Up to 32, flashed in this order. The DPU's bundle, DPU_OS, must be among them.
        type: list<Component>
        required: true
        maxItems: 32
        keys: [target, id]
        rules:
          - rule: self.exists(c, c.target == 'DPU' && c.id == 'DPU_OS')
            message: has no bundle for new DPUs; add one with target DPU and id DPU_OS
          - rule: "!self.exists(c, c.target == 'Host' && c.id == 'DPU_OS')"
            message: DPU_OS is not a host's; set its target to DPU
      policy: {type: RolloutPolicy, embed: true}

  FirmwareBaseline:
    description: >-
      The firmware that Machines are to have. A change goes to one canary, then to the rest within
      maxUnavailable, and stops at the first failure.
    resource:
      kind: FirmwareBaseline
      plural: firmwarebaselines
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Machines, type: integer, jsonPath: .status.rollout.machines}
        - {name: Updated, type: integer, jsonPath: .status.rollout.updated}
        - {name: Updating, type: integer, jsonPath: .status.rollout.updating}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: FirmwareBaseline::Spec, required: true}
      status: {type: RolloutStatus}
