apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressrecords.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: AddressRecord, plural: addressrecords, singular: addressrecord, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Prefix, type: string, jsonPath: '.spec.prefix'}
        - {name: Last Tenant, type: string, jsonPath: '.spec.grants[-1:].tenant'}
        - {name: Released, type: string, jsonPath: '.spec.grants[-1:].until'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            Written by the controller. Who has had one public IPv4 address, or the parts of one public
            IPv6 /48, and when. What has lately been released goes to no other tenant.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 253}
            spec:
              type: object
              description: What the controller has recorded.
              required: [zone, prefix]
              properties:
                zone: {type: string, description: The Zone whose pool it is from.}
                prefix: {type: string, description: The /32 or the /48.}
                grants:
                  description: Oldest first.
                  type: array
                  items:
                    type: object
                    required: [tenant, holder, prefix, from]
                    properties:
                      tenant: {type: string, description: The Namespace.}
                      tenantUid: {type: string, description: Its UID.}
                      holder: {type: string, description: "The kind and name of the PublicIP, Service, VPCAttachment or VPC."}
                      prefix: {type: string, description: What it had.}
                      ports: {type: string, description: "Of a NAT block, its range."}
                      from: {type: string, format: date-time, description: When it was granted.}
                      until: {type: string, format: date-time, description: When it was released; absent while it is held.}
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
