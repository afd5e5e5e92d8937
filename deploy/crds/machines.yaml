apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: Machine, plural: machines, singular: machine, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Zone, type: string, jsonPath: '.spec.zone'}
        - {name: Type, type: string, jsonPath: '.spec.instanceType'}
        - {name: Tenant, type: string, jsonPath: '.spec.tenant'}
        - {name: State, type: string, jsonPath: '.status.state'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            A bare-metal server and its DPUs.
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
              required: [zone, dpus]
              properties:
                zone:
                  description: The Zone that it is in, such as US-EAST-04A. It cannot be changed.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$')
                      message: not a Zone's name; use letters, digits and '-', as in US-EAST-04A
                    - rule: self == oldSelf
                      message: cannot be changed; delete this object and create it in the other Zone
                instanceType:
                  description: The kind of server, such as gd-8xh100ib-i128.
                  type: string
                  maxLength: 63
                tenant:
                  description: >-
                    The namespace that holds it, and alone may attach it to VPCs. Changing this
                    detaches it from the old tenant's VPCs.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$')
                      message: not a namespace's name; use lower-case letters, digits and '-'
                dpus:
                  description: Its DPUs, up to 8.
                  type: array
                  minItems: 1
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, interfaces]
                    properties:
                      name:
                        description: The name of its DPU object, as given to its operator.
                        type: string
                        maxLength: 63
                        x-kubernetes-validations:
                          - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                            message: not a DPU's name; use lower-case letters, digits and '-'
                      interfaces:
                        description: The host's interfaces on it, up to 24, in the order of their use.
                        type: array
                        minItems: 1
                        maxItems: 24
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items:
                          type: object
                          required: [name, mac]
                          properties:
                            name:
                              description: The name of a host port in the data plane's config.
                              type: string
                              maxLength: 15
                              x-kubernetes-validations:
                                - rule: self.matches('^[A-Za-z0-9_][-._A-Za-z0-9]*$')
                                  message: not an interface's name; write one such as eth0
                            mac:
                              description: The host's MAC address on that port.
                              type: string
                              maxLength: 17
                              x-kubernetes-validations:
                                - rule: >-
                                    self.matches('^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$')
                                    && self != '00:00:00:00:00:00'
                                  message: not a unicast MAC address; write one such as 02:00:00:00:01:00
            status:
              description: What has been observed.
              type: object
              properties:
                state:
                  description: Where it is in its life; ready while no tenant holds it, else production.
                  type: string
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
