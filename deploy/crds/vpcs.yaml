apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vpcs.nimbus.dev
spec:
  group: nimbus.dev
  scope: Namespaced
  names: {kind: VPC, plural: vpcs, singular: vpc, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Zone, type: string, jsonPath: '.spec.zone'}
        - {name: VNI, type: integer, jsonPath: '.status.vni'}
        - {name: Machines, type: integer, jsonPath: '.status.attachments'}
        - {name: Encryption, type: string, jsonPath: '.status.encryption'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            A tenant's isolated network in one Zone, enforced on the DPU of each Machine that is
            attached to it. Separate VPCs may use the same addresses.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 30}
            spec:
              type: object
              description: What the tenant asks for.
              required: [zone]
              x-kubernetes-validations:
                - rule: "!(has(self.hostPrefix) && has(self.hostPrefixes))"
                  fieldPath: .hostPrefix
                  message: excludes hostPrefixes; remove it and keep hostPrefixes
                - rule: >-
                    has(self.hostPrefix) == has(oldSelf.hostPrefix)
                    && (!has(self.hostPrefix) || self.hostPrefix == oldSelf.hostPrefix)
                  fieldPath: .hostPrefix
                  message: cannot be added, changed or removed; create another VPC
                - rule: has(self.hostPrefixes) == has(oldSelf.hostPrefixes)
                  fieldPath: .hostPrefixes
                  message: the PRIMARY prefix is fixed when the VPC is made; create another VPC
                - rule: >-
                    !has(self.hostPrefixes) || !has(self.vpcPrefixes)
                    || self.hostPrefixes.all(h, self.vpcPrefixes.all(v, v.name != h.name))
                  fieldPath: .vpcPrefixes
                  message: a name is also that of a host prefix; give each prefix its own
                - rule: >-
                    !has(self.hostPrefixes) || !has(self.vpcPrefixes)
                    || self.hostPrefixes.all(h, h.prefixes.all(p, !isCIDR(p)
                    || self.vpcPrefixes.all(v, !isCIDR(v.value)
                    || !(cidr(p).containsCIDR(v.value) || cidr(v.value).containsCIDR(p)))))
                  fieldPath: .vpcPrefixes
                  message: a prefix overlaps one in hostPrefixes; choose ranges that are apart
                - rule: >-
                    !has(self.hostPrefix) || !has(self.vpcPrefixes) || !isCIDR(self.hostPrefix)
                    || self.vpcPrefixes.all(v, !isCIDR(v.value)
                    || !(cidr(self.hostPrefix).containsCIDR(v.value)
                    || cidr(v.value).containsCIDR(self.hostPrefix)))
                  fieldPath: .vpcPrefixes
                  message: a prefix overlaps hostPrefix; choose ranges that are apart
              properties:
                zone:
                  description: The Zone that it is in, such as US-EAST-04A. Only its letters' case can be changed.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$')
                      message: not a Zone's name; use letters, digits and '-', as in US-EAST-04A
                    - rule: self.lowerAscii() == oldSelf.lowerAscii()
                      message: cannot be changed; delete this object and create it in the other Zone
                vpcPrefixes:
                  description: Named ranges, up to @max_vpc_prefixes@, for what runs in the VPC, such as Pods.
                  type: array
                  maxItems: @max_vpc_prefixes@
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  x-kubernetes-validations:
                    - rule: >-
                        self.all(a, !isCIDR(a.value) || self.exists_one(b,
                        isCIDR(b.value) && cidr(a.value).containsCIDR(b.value)))
                      message: two prefixes overlap; choose ranges that are apart
                  items:
                    type: object
                    required: [name, value]
                    x-kubernetes-validations:
                      - rule: >-
                          has(self.type) == has(oldSelf.type)
                          && (!has(self.type) || self.type == oldSelf.type)
                        fieldPath: .type
                        message: cannot be changed; remove the prefix and add one with another name
                    properties:
                      name:
                        description: Unique in the VPC, and up to 30 characters. It may hold spaces.
                        type: string
                        minLength: 1
                        maxLength: 30
                      value:
                        description: An IPv4 or IPv6 prefix.
                        type: string
                        maxLength: 43
                        x-kubernetes-validations: &usable-prefix
                          - rule: isCIDR(self)
                            message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                          - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                            message: has host bits set; clear them, as in 10.0.0.0/24
                          - rule: >-
                              !isCIDR(self) || !(cidr('100.64.0.0/10').containsCIDR(self)
                              || cidr(self).containsIP('100.64.0.0'))
                            message: 100.64.0.0/10 is reserved for the platform; choose a range outside it
                          - rule: >-
                              !isCIDR(self) || ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3',
                              '::/80', 'fe80::/10', 'ff00::/8'].all(r,
                              !cidr(r).containsCIDR(self) && !cidr(self).containsIP(cidr(r).ip()))
                            message: >-
                              overlaps a loopback, link-local, multicast or reserved range; choose a
                              unicast one such as 10.0.0.0/16
                      type:
                        description: What it is for. Hosts get no route to a SERVICE prefix.
                        type: string
                        enum: [POD, SERVICE, LOAD_BALANCER, PRIVATE_ACCESS]
                hostPrefix:
                  description: Deprecated; use hostPrefixes. One IPv4 prefix that serves as PRIMARY.
                  type: string
                  maxLength: 43
                  x-kubernetes-validations:
                    - rule: isCIDR(self)
                      message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                    - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                      message: has host bits set; clear them, as in 10.0.0.0/24
                    - rule: >-
                        !isCIDR(self) || !(cidr('100.64.0.0/10').containsCIDR(self)
                        || cidr(self).containsIP('100.64.0.0'))
                      message: 100.64.0.0/10 is reserved for the platform; choose a range outside it
                    - rule: >-
                        !isCIDR(self) || ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3',
                        '::/80', 'fe80::/10', 'ff00::/8'].all(r,
                        !cidr(r).containsCIDR(self) && !cidr(self).containsIP(cidr(r).ip()))
                      message: >-
                        overlaps a loopback, link-local, multicast or reserved range; choose a
                        unicast one such as 10.0.0.0/16
                    - rule: "!isCIDR(self) || (cidr(self).ip().family() == 4 && cidr(self).prefixLength() <= 31)"
                      message: must be IPv4 and a /31 or larger; for IPv6 use hostPrefixes
                hostPrefixes:
                  description: >-
                    Ranges, up to @max_host_prefixes@, of which each Machine gets a share. Items can be appended, but
                    not changed, removed or reordered. Without any, the Zone's default is used.
                  type: array
                  minItems: 1
                  maxItems: @max_host_prefixes@
                  x-kubernetes-validations:
                    - rule: self.exists_one(h, h.type == 'PRIMARY')
                      message: needs exactly one item of type PRIMARY; put both families in that one
                    - rule: self.all(a, self.exists_one(b, a.name == b.name))
                      message: two items have the same name; give each its own
                    - rule: >-
                        size(self) >= size(oldSelf) && oldSelf.all(i, old, self[i] == old)
                      message: items cannot be changed, removed or reordered; only append new ones
                    - rule: >-
                        self.all(a, a.prefixes.all(p, !isCIDR(p) || self.all(b, a.name == b.name
                        || b.prefixes.all(q, !isCIDR(q) || !cidr(p).containsCIDR(q)))))
                      message: two items overlap; choose ranges that are apart
                  items:
                    type: object
                    required: [name, type, prefixes]
                    x-kubernetes-validations:
                      - rule: self.type != 'PRIMARY' || !has(self.ipam)
                        fieldPath: .ipam
                        message: a PRIMARY prefix takes no ipam; remove it
                      - rule: >-
                          self.type == 'PRIMARY' || self.prefixes.all(p, p.contains(':'))
                          || self.prefixes.all(p, !p.contains(':'))
                        fieldPath: .prefixes
                        message: only PRIMARY may mix IPv4 and IPv6; make an item for each family
                      - rule: >-
                          self.type == 'ROUTED' || self.prefixes.all(p, !isCIDR(p)
                          || cidr(p).prefixLength() < (p.contains(':') ? 128 : 32))
                        fieldPath: .prefixes
                        message: too small for a host and its gateway; use a /31 or /127, or larger
                      - rule: >-
                          !has(self.ipam) || self.prefixes.all(p, !isCIDR(p)
                          || (self.ipam.prefixLength >= cidr(p).prefixLength()
                          && self.ipam.prefixLength <= (p.contains(':') ? 128 : 32)
                          - (self.type == 'ATTACHED' ? 1 : 0)))
                        fieldPath: .ipam.prefixLength
                        message: >-
                          each Machine's block must fit in the prefix, and an ATTACHED one needs two
                          addresses; choose a length from the prefix's own to 31 or 127
                      - rule: >-
                          self.?ipam.?gatewayAddressPolicy.orValue('') != 'EUI64'
                          || (self.prefixes.all(p, p.contains(':')) && self.ipam.prefixLength <= 64)
                        fieldPath: .ipam.gatewayAddressPolicy
                        message: EUI64 needs IPv6 blocks of /64 or larger; otherwise use FIRST_IP or LAST_IP
                    properties:
                      name:
                        description: Unique in the VPC, and up to 30 characters.
                        type: string
                        minLength: 1
                        maxLength: 30
                      type:
                        description: >-
                          PRIMARY gives each Machine its addresses, ROUTED a block that is routed to
                          it, and ATTACHED a layer 2 segment between it and its DPU.
                        type: string
                        enum: [PRIMARY, ROUTED, ATTACHED]
                      prefixes:
                        description: Up to @max_prefixes_of_host_prefix@ prefixes. Those of one family are used in order.
                        type: array
                        minItems: 1
                        maxItems: @max_prefixes_of_host_prefix@
                        x-kubernetes-validations:
                          - rule: >-
                              self.all(p, !isCIDR(p)
                              || self.exists_one(q, isCIDR(q) && cidr(p).containsCIDR(q)))
                            message: two prefixes overlap; choose ranges that are apart
                        items:
                          type: string
                          maxLength: 43
                          x-kubernetes-validations: *usable-prefix
                      ipam:
                        description: How blocks are cut. Without it, each is a /28 or a /64.
                        type: object
                        required: [prefixLength]
                        properties:
                          prefixLength:
                            description: The length of each Machine's block.
                            type: integer
                            minimum: 1
                            maximum: 128
                          gatewayAddressPolicy:
                            description: >-
                              Which address of an ATTACHED block its gateway takes. UNSPECIFIED is
                              FIRST_IP. It has no effect on a ROUTED block.
                            type: string
                            enum: [UNSPECIFIED, FIRST_IP, LAST_IP, EUI64]
                encryption:
                  description: >-
                    With Required, none of its traffic between DPUs crosses the fabric in clear. It
                    can be changed while the VPC is in use.
                  type: string
                  enum: [None, Required]
                  default: None
                ingress:
                  description: Traffic from the Internet.
                  type: object
                  default: {}
                  properties:
                    disablePublicServices:
                      description: Keeps the public prefixes that Nodes advertise off the Internet.
                      type: boolean
                      default: false
                egress:
                  description: Traffic to the Internet.
                  type: object
                  default: {}
                  properties:
                    disablePublicAccess:
                      description: Blocks traffic to the Internet.
                      type: boolean
                      default: false
                dhcp:
                  description: What hosts are told along with their addresses.
                  type: object
                  properties:
                    dns:
                      description: The resolver settings of hosts whose primary VPC this is.
                      type: object
                      properties:
                        servers:
                          description: Up to @max_dns_servers@ IP addresses.
                          type: array
                          maxItems: @max_dns_servers@
                          items:
                            type: string
                            maxLength: 45
                            x-kubernetes-validations:
                              - rule: isIP(self)
                                message: not an IP address; write one such as 10.0.0.53
                        searchDomains:
                          description: Up to @max_search_domains@ domain names, of @max_search_bytes@ characters in all.
                          type: array
                          maxItems: @max_search_domains@
                          x-kubernetes-validations:
                            - rule: self.map(d, size(d)).sum() <= @max_search_bytes@
                              message: longer than @max_search_bytes@ characters in all; remove a domain
                          items:
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches('^[-_A-Za-z0-9]{1,63}([.][-_A-Za-z0-9]{1,63})*[.]?$')
                                message: not a domain name; write one such as example.com
            status:
              description: What has been observed.
              type: object
              properties:
                id: {type: string, description: Identifies this VPC for all time.}
                state:
                  description: Where it is in its life.
                  type: string
                  enum: [STATUS_CREATING, STATUS_READY, STATUS_UPDATING, STATUS_DELETING]
                createdAt: {type: string, description: When it was made.}
                updatedAt: {type: string, description: When its spec last changed.}
                vni: {type: integer, minimum: 1, maximum: 16777215, description: Its VXLAN identifier.}
                defaultHostPrefix:
                  description: The PRIMARY prefix that it took from its Zone, if its spec has none.
                  type: string
                attachments: {type: integer, description: How many Machines are in it.}
                encryption:
                  description: How far it is. Accept and Prefer are the steps between None and Required.
                  type: string
                  enum: [None, Accept, Prefer, Required]
                publicPrefixes:
                  description: Its IPv6 host prefixes that it holds of the Zone's public pool.
                  type: array
                  maxItems: @max_public_prefixes@
                  items: {type: string}
                clusters:
                  description: The Clusters that are in it.
                  type: array
                  items: {type: string}
                vpcPrefixes:
                  description: The state of each of spec.vpcPrefixes.
                  type: array
                  maxItems: @max_vpc_prefixes@
                  items:
                    type: object
                    required: [name, status]
                    properties:
                      name: {type: string, description: The prefix's name.}
                      status:
                        description: Whether it can be used.
                        type: string
                        enum: [STATUS_PENDING_ALLOCATION, STATUS_AVAILABLE, STATUS_ALLOCATED]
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
