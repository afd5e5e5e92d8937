# A customer of the cloud: its Namespace, its people and its quotas.
uses: [common]

types:
  Subject:
    rules:
      - rule: "!(self.name in ['system:anonymous', 'system:authenticated', 'system:unauthenticated'])"
        fieldPath: .name
        message: would let in everyone; name a user or a group of this tenant
    fields:
      kind: {type: string, required: true, enum: [User, Group], description: What the name is of.}
      name: {type: string, required: true, minLength: 1, maxLength: 320, description: "As the API server knows it, with any OIDC prefix."}

  Subjects: {type: list<Subject>, maxItems: 256, keys: [kind, name]}

  TenantQuota:
    description: The most that it may have. Lowering a quota takes nothing away.
    fields:
      machines: {type: integer, optional: true, minimum: 0, maximum: 100000, description: "Of all types and Zones together. If absent, its Clusters' quotas decide, or with none, it is 4."}
      clusters: {type: integer, optional: true, minimum: 0, maximum: 1000, description: "If absent, 4 beyond those that admins have brought."}
      vpcs: {type: integer, optional: true, minimum: 0, maximum: 100000, description: "If absent, its ResourceQuota decides."}
      publicAddresses: {type: integer, optional: true, minimum: 0, maximum: 100000, description: "Likewise, for PublicIPs and public load balancers."}

  Tenant::Spec:
    description: What the platform team declares.
    fields:
      admins: {type: Subjects, description: "They manage what is in its Namespace, and are admins of its hosted clusters."}
      viewers: {type: Subjects, description: "They read both, but no Secrets."}
      quota: {type: TenantQuota}

  Tenant::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      machines: {type: integer, always: true, description: How many Machines it holds.}
      clusters: {type: integer, always: true, description: How many Clusters it has.}

  Tenant:
    description: >-
      A customer. Nimbus makes a Namespace of the same name, or takes over the one that exists.
      Deleting it deletes that Namespace and all that is in it.
    resource:
      kind: Tenant
      plural: tenants
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Machines, type: integer, jsonPath: .status.machines}
        - {name: Clusters, type: integer, jsonPath: .status.clusters}
        - Ready
        - Reason
        - Age
    rules:
      - rule: "!self.metadata.name.contains('.')"
        message: "metadata.name: not a Namespace's name; use lower-case letters, digits and '-'"
      - rule: "!self.metadata.name.matches('^(default$|kube-|nimbus-)')"
        message: "metadata.name: default, and names that begin with kube- or nimbus-, are reserved; choose another"
    fields:
      spec: {type: Tenant::Spec, required: true}
      status: {type: Tenant::Status}
    annotations:
      nimbus.dev/release-machines:
        description: If this is "true", it can be deleted though it holds Machines, which are then erased.
        member: release_machines
    declarations: |
      static constexpr const char* label = "nimbus.dev/tenant";  // On what Nimbus keeps for one.
