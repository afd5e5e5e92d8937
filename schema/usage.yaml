# What tenants are billed for.
uses: [public_ip]

types:
  UsageSeries:
    fields:
      zone: {type: string, required: true, description: The Zone.}
      instanceType: {type: string, always: true, description: The kind of server.}
      class: {type: string, required: true, member: billing_class, description: "reserved, on-demand or spot."}
      machines: {type: integer, always: true, description: How many have been in use since countedUntil.}
      machineSeconds: {type: list<int64>, maxItems: 744, always: true, description: "For each hour of the month, up to countedUntil."}

  UsageRecord::Spec:
    description: What the controller has recorded.
    fields:
      tenant: {type: TenantId, embed: true}
      month: {type: Time, required: true, description: "When the month began, in UTC."}
      countedUntil: {type: Time, required: true, description: When the Machines in use last changed.}
      series: {type: list<UsageSeries>, always: true, description: "By Zone, type and class."}
    declarations: |
      WallTime end() const;
      // Adds what has been used since, up to that time or the end of the month.
      void count_until(WallTime time);

  UsageRecord:
    description: >-
      Written by the controller, for `nimbus usage`. One tenant's use of Machines in one month. The
      record is in nimbus-system, and a copy is in the tenant's Namespace.
    resource:
      kind: UsageRecord
      plural: usagerecords
      scope: Namespaced
      maxNameLength: 253
      subresources: {}
      fieldOwners: false
      columns:
        - {name: Tenant, type: string, jsonPath: .spec.tenant}
        - {name: Month, type: string, jsonPath: .spec.month}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: UsageRecord::Spec, required: true}
      status: {type: ReadyStatus}
