# A tenant's FirewallPolicy, and the RuleSet that carries one version of it to the DPUs.
uses: [network]

types:
  RuleAction:
    description: What becomes of a connection that matches.
    cpp: bool
    values: {Allow: "true", Deny: "false"}

  Peers:
    description: The other end's prefixes, of either family; anywhere, if the rule has no selector either.
    type: list<Peer>
    minItems: 1
    maxItems: 16
    member: peers

  # Known only to be refused: if it were pruned, the rule would match everyone.
  MisplacedPeers: {type: list<string>, member: null, description: Not allowed in this direction.}

  # name_rules() reads it, and gives the rule the name of an address set.
  PeerSelector:
    description: The other end may also be any of the tenant's attachments, in this VPC or in one that is peered with it, whose labels match.
    type: LabelSelector
    member: null
    readByHand: true
    fields:
      matchLabels: {description: Labels that an attachment must have.}
      matchExpressions: {maxItems: 8}
  MisplacedSelector: {type: object, opaque: true, member: null, description: Not allowed in this direction.}

  IngressRule:
    type: Match
    rules:
      - rule: "!has(self.to)"
        fieldPath: .to
        message: an ingress rule has from, not to
      - rule: "!has(self.toAttachments)"
        fieldPath: .toAttachments
        message: an ingress rule has fromAttachments, not toAttachments
    fields:
      action: {type: RuleAction, required: true, member: allows}
      from: {type: Peers}
      fromAttachments: {type: PeerSelector}
      to: {type: MisplacedPeers}
      toAttachments: {type: MisplacedSelector}
      ports: {type: Ports, maxItems: 16}

  EgressRule:
    type: Match
    rules:
      - rule: "!has(self.from)"
        fieldPath: .from
        message: an egress rule has to, not from
      - rule: "!has(self.fromAttachments)"
        fieldPath: .fromAttachments
        message: an egress rule has toAttachments, not fromAttachments
    fields:
      action: {type: RuleAction, required: true, member: allows}
      to: {type: Peers}
      toAttachments: {type: PeerSelector}
      from: {type: MisplacedPeers}
      fromAttachments: {type: MisplacedSelector}
      ports: {type: Ports, maxItems: 16}

  IngressRules:
    description: Rules for connections that others open to the host.
    type: list<IngressRule>
    maxItems: @max_rules@
    optional: true
    member: rules[index(Direction::ingress)]

  EgressRules:
    description: Rules for connections that the host opens.
    type: list<EgressRule>
    maxItems: @max_rules@
    optional: true
    member: rules[index(Direction::egress)]

  FirewallPolicy::Spec:
    description: What the tenant asks for.
    rules:
      - rule: size(self.?ingress.orValue([])) + size(self.?egress.orValue([])) <= @max_rules@
        message: the limit is @max_rules@ rules, in both directions together
      # The sum is slow, so it is skipped if the rule above refuses the policy anyway.
      - rule: >-
          size(self.?ingress.orValue([])) + size(self.?egress.orValue([])) > @max_rules@ ||
          (has(self.ingress) ? self.ingress.map(rule, (has(rule.from) ? size(rule.from) : 1)
          * (has(rule.ports) ? size(rule.ports) : 1)).sum() : 0)
          + (has(self.egress) ? self.egress.map(rule, (has(rule.to) ? size(rule.to) : 1)
          * (has(rule.ports) ? size(rule.ports) : 1)).sum() : 0) <= @max_rule_pairs@
        message: the limit is @max_rule_pairs@ pairs of a prefix and a port range
    fields:
      vpc: {type: ObjectName, required: true, maxLength: 30, description: A VPC in the same namespace.}
      attachmentSelector:
        description: Which of the VPC's attachments it is for, by their labels; all if absent.
        type: LabelSelector
        member: selector
        fields: {matchLabels: {description: Labels that an attachment must have.}}
      priority: {type: integer, format: int32, default: 1000, description: Lower goes first. Policies of equal priority go by name.}
      rules:
        description: Its id is the name of its RuleSet.
        cpp: config::Policy
        embed: true
        fields:
          ingress: {type: IngressRules}
          egress: {type: EgressRules}
      load: {stored: false, cpp: config::PolicyLoad}
      peer_selectors: {stored: false, cpp: "std::map<std::string, kube::Selector>", description: By the name of the address set.}
      parse_error: {stored: false, cpp: std::string, description: "Why it cannot be read. It still selects, or it would fail open."}

  FirewallPolicy::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      attachments: {type: integer, always: true, description: How many attachments it selects.}

  FirewallPolicy:
    description: >-
      Stateful rules for attachments of one VPC. The first rule that matches decides, and replies to
      an allowed flow pass. Once a policy that selects an attachment lists a direction, even as an
      empty list, whatever no rule allows in that direction is denied.
    resource:
      kind: FirewallPolicy
      plural: firewallpolicies
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: VPC, type: string, jsonPath: .spec.vpc}
        - {name: Priority, type: integer, jsonPath: .spec.priority}
        - {name: Attachments, type: integer, jsonPath: .status.attachments}
        - Ready
        - Reason
        - Age
    afterRead: name_rules
    fields:
      spec: {type: FirewallPolicy::Spec, required: true, onError: keep_selector}
      status: {type: FirewallPolicy::Status}
    declarations: |
      Name vpc_id() const;

  RuleSetSpec:
    description: One version of a policy. It cannot be changed.
    cpp: config::Policy
    closed: true
    exported: rule_set_spec
    fields:
      name: {type: string, required: true, description: The policy's namespace and name.}
      # The API server has validated these once already.
      ingress: {type: IngressRules, items: {opaque: true, fields: {addressSet: {type: string}}}}
      egress: {type: EgressRules, items: {opaque: true, fields: {addressSet: {type: string}}}}

  RuleSet:
    description: >-
      Internal; written by the controller. One version of a FirewallPolicy's rules, named by a digest.
      DPUs can get one whose name they are told, and cannot list them.
    resource:
      kind: RuleSet
      plural: rulesets
      scope: Cluster
      maxNameLength: 253
      columns:
        - {name: Policy, type: string, jsonPath: .spec.name}
        - Ready
        - Reason
        - Age
    afterRead: name_rules
    fields:
      spec: {type: RuleSetSpec, required: true}
      status: {type: ReadyStatus}
      address_sets: {stored: false, cpp: std::vector<std::string>, description: Those that its rules name.}
    declarations: |
      // For an attachment whose first policy cannot be put in force.
      static const config::Policy& deny_all();
