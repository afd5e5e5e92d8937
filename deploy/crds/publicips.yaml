apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: publicips.nimbus.dev
spec:
  group: nimbus.dev
  scope: Namespaced
  names: {kind: PublicIP, plural: publicips, singular: publicip, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Address, type: string, jsonPath: '.status.address'}
        - {name: Attachment, type: string, jsonPath: '.spec.attachment'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            A public IPv4 address that stands, one to one, for an attachment's own. It is kept
            until this object is deleted. Only what a FirewallPolicy allows comes in from the
            Internet.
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
              properties:
                attachment:
                  description: A VPCAttachment in the same namespace. Change it to move the address.
                  type: string
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      message: not an object's name; use lower-case letters, digits, '-' and '.'
            status:
              description: What has been observed.
              type: object
              properties:
                address: {type: string, format: ipv4, description: The public address.}
                zone: {type: string, description: The Zone whose pool it is from.}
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
