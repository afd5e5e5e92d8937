apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vpcattachments.nimbus.dev
spec:
  group: nimbus.dev
  scope: Namespaced
  names: {kind: VPCAttachment, plural: vpcattachments, singular: vpcattachment, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: VPC, type: string, jsonPath: '.spec.vpc'}
        - {name: Machine, type: string, jsonPath: '.spec.machine'}
        - {name: Interface, type: string, jsonPath: '.status.interface'}
        - {name: Addresses, type: string, jsonPath: '.status.addresses'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            One Machine's membership of one VPC. It takes one of the Machine's interfaces, and
            keeps that and its addresses until it is deleted.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 253}
            spec:
              type: object
              description: What the tenant asks for. Its VPC and Machine cannot be changed.
              required: [vpc, machine]
              x-kubernetes-validations:
                - rule: self.vpc == oldSelf.vpc
                  fieldPath: .vpc
                  message: cannot be changed; delete this attachment and create another
                - rule: self.machine == oldSelf.machine
                  fieldPath: .machine
                  message: cannot be changed; delete this attachment and create another
              properties:
                vpc:
                  description: A VPC in the same namespace.
                  type: string
                  maxLength: 30
                  x-kubernetes-validations: &object-name
                    - rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      message: not an object's name; use lower-case letters, digits, '-' and '.'
                machine:
                  description: A Machine that this namespace holds.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations: *object-name
                image:
                  description: On bare metal, the NodeImage that the host boots by its primary attachment.
                  type: string
                  maxLength: 63
                userData:
                  description: Likewise, its data for cloud-init, of up to 64 KiB. It takes effect at the next boot.
                  type: string
                  maxLength: 65536
            status:
              description: What has been observed.
              type: object
              properties:
                interface: {type: string, description: The host's interface that is in the VPC.}
                primary:
                  description: Whether this interface gets the host's default route and DNS settings.
                  type: boolean
                addresses:
                  description: The addresses that DHCP gives the host.
                  type: array
                  maxItems: 2
                  items: {type: string}
                routed:
                  description: The host's blocks of the VPC's ROUTED prefixes.
                  type: array
                  maxItems: @max_blocks@
                  items: {type: string}
                attached:
                  description: The host's segments of the VPC's ATTACHED prefixes.
                  type: array
                  maxItems: @max_blocks@
                  items:
                    type: object
                    required: [subnet, gateway]
                    properties:
                      subnet: {type: string, description: The segment's prefix.}
                      gateway: {type: string, description: The DPU's address on it.}
                nat:
                  description: What its connections to the Internet come from, without a PublicIP.
                  type: object
                  required: [address, ports]
                  properties:
                    address: {type: string, description: An address that other Nodes use too.}
                    ports: {type: string, description: The range that is its alone.}
                extraNat:
                  description: Further blocks, which it has while it is busy.
                  type: array
                  maxItems: @max_nat_blocks@
                  items:
                    type: object
                    required: [address, ports]
                    properties:
                      address: {type: string, description: An address that other Nodes use too.}
                      ports: {type: string, description: The range that is its alone.}
                publicAddress: {type: string, description: "That of its PublicIP, if it has one."}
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
