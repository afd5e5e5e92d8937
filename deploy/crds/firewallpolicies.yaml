apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: firewallpolicies.nimbus.dev
spec:
  group: nimbus.dev
  scope: Namespaced
  names: {kind: FirewallPolicy, plural: firewallpolicies, singular: firewallpolicy, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: VPC, type: string, jsonPath: '.spec.vpc'}
        - {name: Priority, type: integer, jsonPath: '.spec.priority'}
        - {name: Attachments, type: integer, jsonPath: '.status.attachments'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            Stateful rules for attachments of one VPC. The first rule that matches decides, and
            replies to an allowed flow pass. Once a policy that selects an attachment lists a
            direction, even as an empty list, whatever no rule allows in that direction is denied.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 253}
            spec:
              type: object
              description: What the tenant asks for.
              required: [vpc]
              x-kubernetes-validations:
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
              properties:
                vpc:
                  description: A VPC in the same namespace.
                  type: string
                  maxLength: 30
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      message: not an object's name; use lower-case letters, digits, '-' and '.'
                attachmentSelector:
                  description: Which of the VPC's attachments it is for, by their labels; all if absent.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that an attachment must have.
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      description: Conditions that its labels must meet.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: has(self.values) == (self.operator in ['In', 'NotIn'])
                            message: In and NotIn need values, and the other operators take none
                        properties:
                          key: {type: string, maxLength: 317, description: A label's key.}
                          operator:
                            description: How the label is tested.
                            type: string
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            description: For In and NotIn.
                            type: array
                            minItems: 1
                            maxItems: 64
                            items: {type: string, maxLength: 63}
                priority:
                  description: Lower goes first. Policies of equal priority go by name.
                  type: integer
                  format: int32
                  default: 1000
                ingress:
                  description: Rules for connections that others open to the host.
                  type: array
                  maxItems: @max_rules@
                  items:
                    type: object
                    required: [action]
                    x-kubernetes-validations:
                      - &ports-need-a-protocol
                        rule: "!has(self.ports) || (has(self.protocol) && self.protocol in ['TCP', 'UDP', 'SCTP'])"
                        fieldPath: .ports
                        message: only TCP, UDP and SCTP have ports; set protocol
                      - rule: "!has(self.to)"
                        fieldPath: .to
                        message: an ingress rule has from, not to
                    properties:
                      action: &action
                        description: What becomes of a connection that matches.
                        type: string
                        enum: [Allow, Deny]
                      from: &peers
                        description: The other end's prefixes, of either family; anywhere if absent.
                        type: array
                        minItems: 1
                        maxItems: 16
                        items:
                          type: string
                          maxLength: 43
                          x-kubernetes-validations:
                            - rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                              message: not a prefix with its host bits clear; write one such as 10.0.0.0/24 or fd00::1/128
                      # Known only to be refused: if it were pruned, the rule would match everyone.
                      to: &misplaced
                        description: Not allowed in this direction.
                        type: array
                        items: {type: string}
                      protocol: &protocol
                        description: ICMP covers ICMPv6 too. Any if absent.
                        type: string
                        enum: [TCP, UDP, SCTP, ICMP, Any]
                      ports: &ports
                        description: Destination ports, as 443 or "8000-8100"; all of them if absent.
                        type: array
                        minItems: 1
                        maxItems: 16
                        items:
                          x-kubernetes-int-or-string: true
                          minimum: 1
                          maximum: 65535
                          maxLength: 11
                          pattern: '^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$'
                          x-kubernetes-validations:
                            - rule: >-
                                type(self) == int || !self.matches('^[0-9]+(-[0-9]+)?$')
                                || int(self.substring(self.indexOf('-') + 1)) <= 65535
                              message: the highest port is 65535
                            - rule: >-
                                type(self) == int || !self.matches('^[0-9]+-[0-9]+$')
                                || int(self.find('[0-9]+')) <= int(self.substring(self.indexOf('-') + 1))
                              message: the range runs backwards; put the lower port first
                egress:
                  description: Rules for connections that the host opens.
                  type: array
                  maxItems: @max_rules@
                  items:
                    type: object
                    required: [action]
                    x-kubernetes-validations:
                      - *ports-need-a-protocol
                      - rule: "!has(self.from)"
                        fieldPath: .from
                        message: an egress rule has to, not from
                    properties:
                      action: *action
                      to: *peers
                      from: *misplaced
                      protocol: *protocol
                      ports: *ports
            status:
              description: What has been observed.
              type: object
              properties:
                attachments: {type: integer, description: How many attachments it selects.}
                conditions:
                  description: Holds the Ready condition, whose message says what is wrong and what to do.
                  type: array
                  maxItems: 8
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
