apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: traces.nimbus.dev
spec:
  group: nimbus.dev
  scope: Namespaced
  names: {kind: Trace, plural: traces, singular: trace, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Attachment, type: string, jsonPath: '.spec.attachment'}
        - {name: To, type: string, jsonPath: '.spec.to'}
        - {name: Verdict, type: string, jsonPath: '.status.verdict'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            Internal; made by `nimbus trace`. Asks what would become of one packet. It is deleted
            after two minutes.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 253}
            spec:
              type: object
              description: The packet. It cannot be changed.
              required: [attachment, to]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: cannot be changed; create another Trace
                - rule: has(self.destinationPort) == (self.protocol != 'ICMP')
                  fieldPath: .destinationPort
                  message: TCP and UDP need one, and ICMP takes none
                - rule: has(self.from) || !self.fromInternet
                  fieldPath: .from
                  message: is required with fromInternet
              properties:
                attachment: {type: string, maxLength: 253, description: A VPCAttachment in the same namespace.}
                to:
                  description: The destination address.
                  type: string
                  maxLength: 45
                  x-kubernetes-validations: &address
                    - rule: isIP(self)
                      message: not an IP address
                from:
                  description: The source address; the attachment's own if absent.
                  type: string
                  maxLength: 45
                  x-kubernetes-validations: *address
                fromInternet:
                  description: The packet comes from the border, to a public address of the attachment.
                  type: boolean
                  default: false
                protocol:
                  description: A TCP SYN, a UDP datagram or an echo request.
                  type: string
                  enum: [TCP, UDP, ICMP]
                  default: ICMP
                sourcePort: {type: integer, minimum: 1, maximum: 65535, description: 49152 if absent.}
                destinationPort: {type: integer, minimum: 1, maximum: 65535, description: For TCP and UDP.}
            status:
              description: What has been observed.
              type: object
              properties:
                verdict: {type: string, description: "`delivered`, or the reason for which it is dropped."}
                steps:
                  description: What each stage decided.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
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
