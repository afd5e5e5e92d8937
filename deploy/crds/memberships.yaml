apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memberships.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: Membership, plural: memberships, singular: membership, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # With no status subresource, a change is one write, and wakes its many watchers once.
      additionalPrinterColumns:
        - {name: Tenant, type: string, jsonPath: '.spec.vpc.namespace'}
        - {name: VPC, type: string, jsonPath: '.spec.vpc.name'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            Internal; written by the controller. One shard of the list of the VTEPs in a VPC or in a
            Zone's public VNI, or the holders of a NAT address. DPUs refuse routes and VXLAN packets
            that disagree with it.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 253}
            spec:
              type: object
              description: What the controller has decided.
              properties:
                vpc:
                  description: The VPC, if it is a VPC's.
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, description: Its namespace.}
                    name: {type: string, description: Its name.}
                otherShards:
                  description: In shard 0, the numbers of the other shards.
                  type: array
                  maxItems: @max_shards@
                  items: {type: integer, minimum: 1, maximum: @max_shards@, exclusiveMaximum: true}
                members:
                  description: >-
                    A line for each VTEP in this shard: its tunnel address, the prefixes that it may
                    announce and send from, and in an encrypted VPC its X25519 public keys, oldest first.
                  type: string
                  maxLength: @max_shard_bytes@
                  pattern: '^([0-9.]+( [^ \n]+){0,@max_member_words@}\n)*$'
                natHolders:
                  description: The blocks of one NAT address.
                  type: array
                  maxItems: @max_nat_holders@
                  items:
                    type: object
                    required: [vtep, address, ports]
                    properties:
                      vtep: {type: string, format: ipv4, description: The holder's tunnel address.}
                      address: {type: string, format: ipv4, description: The NAT address.}
                      ports: {type: string, description: The holder's range.}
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
