# Work on many Machines, which the platform team declares and the controller carries out.
includes: [config/upgrade.h]
uses: [common, upgrade]

types:
  DataplaneRollout::Spec:
    description: What the platform team declares.
    rules:
      - rule: has(self.dpus) == has(oldSelf.dpus) && (!has(self.dpus) || self.dpus == oldSelf.dpus)
        fieldPath: .dpus
        message: cannot be changed; create another DataplaneRollout
    fields:
      dpus: {type: list<string>, minItems: 1, maxItems: 10000, items: {maxLength: 63}, description: "Their names, in order. If absent, every DPU and edge that is Ready when its turn comes."}
      maxUnavailable: {type: integer, minimum: 1, maximum: 1000, default: 1, description: "How many are upgraded at once, after the first has passed."}
      paused: {type: boolean, member: is_paused, description: No more are begun meanwhile.}

  DataplaneRollout::Turn:
    fields:
      dpu: {type: string, required: true, description: Its name.}
      since: {type: Time, description: "When it was asked, while it has yet to answer."}
      pauseMicroseconds: {type: int64, optional: true, description: "For how long it did not forward, once it has been upgraded."}
      problem: {type: string, description: Why it has not been.}
      skipped: {type: boolean, member: is_skipped, description: "It was not Ready, and so was not asked."}
    declarations: |
      bool is_running() const { return since != WallTime(); }

  DataplaneRollout::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      turns: {type: list<DataplaneRollout::Turn>, description: Of the DPUs that it has come to.}

  DataplaneRollout:
    description: >-
      Replaces DPUs' running data planes with the installed ones, under traffic. It halts at the first
      failure. Rollouts run one after another.
    resource:
      kind: DataplaneRollout
      plural: dataplanerollouts
      scope: Cluster
      maxNameLength: 63
      columns:
        - Ready
        - Reason
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - Age
    fields:
      spec: {type: DataplaneRollout::Spec, required: true}
      status: {type: DataplaneRollout::Status}
    declarations: |
      static constexpr const char* complete = "Complete";

      bool has_ended() const {
        return status.ready.reason == complete || status.ready.reason == rollout_reason::halted;
      }

  Maintenance::Spec:
    description: What the platform team declares.
    rules:
      - rule: self.rack == oldSelf.rack
        fieldPath: .rack
        message: cannot be changed; create another Maintenance
    fields:
      zone: {type: ZoneName, required: true}
      rack: {type: LabelValue, required: true, minLength: 1, description: As in its Machines' topology.}
      maxUnavailable: {type: integer, minimum: 1, maximum: 1000, default: 1, description: How many of its tenants' Nodes may be cordoned or draining for it at once.}
      evictAfterSeconds: {type: Seconds, minimum: 0, optional: true, member: eviction_delay, description: "How long after its cordon a busy Node is drained. If absent, it is waited for."}

  Maintenance::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      cordoned: {type: map<Time>, description: "By Machine, since when its Node has been on its way out."}

  Maintenance:
    description: >-
      Takes a rack's Machines out of service, and is Ready once work on it can begin. Deleting it brings
      them back through onboarding.
    resource:
      kind: Maintenance
      plural: maintenances
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Rack, type: string, jsonPath: .spec.rack}
        - Ready
        - Reason
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - Age
    fields:
      spec: {type: Maintenance::Spec, required: true}
      status: {type: Maintenance::Status}
