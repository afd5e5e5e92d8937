apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zones.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: Zone, plural: zones, singular: zone, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: VTEPs, type: string, jsonPath: '.spec.vtepPrefix'}
        - {name: MTU, type: integer, jsonPath: '.spec.mtu'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            An availability zone, with one fabric. Its name is in lower case; other objects may
            refer to it in any case.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              description: What the platform team declares.
              required: [dpuAsns, routeTargetAsn, vnis, vtepPrefix]
              properties:
                dpuAsns:
                  description: The AS numbers that DPUs are given, one each. It can only grow upwards.
                  type: object
                  required: [first, last]
                  x-kubernetes-validations:
                    - rule: self.first <= self.last
                      message: first is above last; swap them
                    - rule: self.first == oldSelf.first && self.last >= oldSelf.last
                      message: DPUs hold these numbers; only raise last
                  properties:
                    first: {type: integer, format: int64, minimum: 1, maximum: 4294967294, description: The lowest.}
                    last: {type: integer, format: int64, minimum: 1, maximum: 4294967294, description: The highest.}
                routeTargetAsn:
                  description: A VPC's route target is this number and its VNI. It cannot be changed.
                  type: integer
                  minimum: 1
                  maximum: 65535
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed, as every DPU must agree on it; create another Zone
                vnis:
                  description: The VXLAN identifiers that new VPCs are given.
                  type: object
                  required: [first, last]
                  x-kubernetes-validations:
                    - rule: self.first <= self.last
                      message: first is above last; swap them
                  properties:
                    first: {type: integer, format: int64, minimum: 1, maximum: 16777215, description: The lowest.}
                    last: {type: integer, format: int64, minimum: 1, maximum: 16777215, description: The highest.}
                vtepPrefix:
                  description: The IPv4 prefix of the DPUs' tunnel addresses. It can only grow upwards.
                  type: string
                  maxLength: 18
                  x-kubernetes-validations:
                    - rule: isCIDR(self)
                      message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                    - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                      message: has host bits set; clear them, as in 10.0.0.0/24
                    - rule: >-
                        !isCIDR(self) || (cidr(self).ip().family() == 4
                        && cidr(self).ip().isGlobalUnicast())
                      message: must be a unicast IPv4 prefix, such as 100.64.0.0/16
                    - rule: >-
                        !isCIDR(self) || (cidr(self).containsCIDR(oldSelf)
                        && cidr(self).ip() == cidr(oldSelf).ip())
                      message: DPUs hold these addresses; only shorten its length
                mtu:
                  description: The MTU of hosts. The fabric's must be at least 50 more.
                  type: integer
                  minimum: 1280
                  maximum: 9000
                  default: 1500
                defaultHostPrefix:
                  description: The PRIMARY prefix of new VPCs that give none.
                  type: string
                  maxLength: 43
                  default: 10.176.192.0/18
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
                primaryPrefixLength:
                  description: The IPv4 subnet of a host and its gateway; 30 for firmware that fails on 31.
                  type: integer
                  enum: [30, 31]
                  default: 31
                leaseSeconds:
                  description: How long DHCP leases last.
                  type: integer
                  minimum: 20
                  maximum: 31536000
                  default: 3600
                foreignVteps:
                  description: Up to 256 EVPN routers that Nimbus does not run, each admitted to a VPC.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [namespace, vpc, vtep, prefixes]
                    properties:
                      namespace: {type: string, maxLength: 63, description: The VPC's namespace.}
                      vpc: {type: string, maxLength: 30, description: The VPC's name.}
                      vtep:
                        description: Its IPv4 tunnel address.
                        type: string
                        maxLength: 15
                        x-kubernetes-validations:
                          - rule: isIP(self) && ip(self).family() == 4 && ip(self).isGlobalUnicast()
                            message: not a unicast IPv4 address; write one such as 192.0.2.1
                      prefixes:
                        description: What it may announce and send from; up to 64 prefixes.
                        type: array
                        maxItems: 64
                        items:
                          type: string
                          maxLength: 43
                          x-kubernetes-validations:
                            - rule: isCIDR(self)
                              message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
                            - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
                              message: has host bits set; clear them, as in 10.0.0.0/24
            status:
              description: What has been observed.
              type: object
              properties:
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
