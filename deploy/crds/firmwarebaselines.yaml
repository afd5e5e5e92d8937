apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: firmwarebaselines.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: FirmwareBaseline, plural: firmwarebaselines, singular: firmwarebaseline, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Machines, type: integer, jsonPath: '.status.rollout.machines'}
        - {name: Updated, type: integer, jsonPath: '.status.rollout.updated'}
        - {name: Updating, type: integer, jsonPath: '.status.rollout.updating'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            The firmware that Machines are to have. A change goes to one canary, then to the rest
            within maxUnavailable, and stops at the first failure.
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
              required: [components]
              properties:
                machineSelector:
                  description: The Machines that it is for; all if absent. Of several baselines, the oldest counts.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that a Machine must have.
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
                maxUnavailable:
                  description: How many Machines may be taking it at once, after the first has passed.
                  type: integer
                  minimum: 1
                  maximum: 10000
                  default: 1
                paused: {type: boolean, description: No further Machine begins while this is true.}
                attempt:
                  description: Raise it to go on after a failure, as `nimbus rollout resume` does.
                  type: integer
                  minimum: 0
                  maximum: 1000000
                components:
                  description: Up to 32, flashed in this order. The DPU's bundle, DPU_OS, must be among them.
                  type: array
                  maxItems: 32
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [target, id]
                  x-kubernetes-validations:
                    - rule: self.exists(c, c.target == 'DPU' && c.id == 'DPU_OS')
                      message: has no bundle for new DPUs; add one with target DPU and id DPU_OS
                    - rule: "!self.exists(c, c.target == 'Host' && c.id == 'DPU_OS')"
                      message: DPU_OS is not a host's; set its target to DPU
                  items:
                    type: object
                    required: [target, id, version, image]
                    properties:
                      target: {type: string, enum: [Host, DPU], description: Whose BMC has it.}
                      id:
                        description: Its id in that BMC's FirmwareInventory; on a Dell, what follows "__".
                        type: string
                        minLength: 1
                        maxLength: 100
                      version: {type: string, minLength: 1, maxLength: 200, description: As the BMC will report it.}
                      activation:
                        description: What brings it into force. A bundle needs neither.
                        type: string
                        enum: [PowerCycle, BMCRestart]
                        default: PowerCycle
                      image:
                        description: What is flashed.
                        type: object
                        required: [url, sha256]
                        properties:
                          url:
                            description: Where it is fetched from, over the out-of-band network.
                            type: string
                            maxLength: 2048
                            x-kubernetes-validations:
                              - rule: self.matches('^https?://[!-~]+$')
                                message: not a URL; write one that starts with http:// or https://
                          sha256:
                            description: Its digest, as sha256sum prints it.
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: self.matches('^[0-9a-f]{64}$')
                                message: not a digest; write 64 hexadecimal digits in lower case
            status:
              description: What has been observed.
              type: object
              properties:
                rollout:
                  description: How far the newest change has got.
                  type: object
                  properties:
                    machines: {type: integer, description: Those in service that it concerns.}
                    updated: {type: integer, description: Those that have it.}
                    updating: {type: integer, description: Those that are taking it.}
                    proven:
                      description: The newest that a canary has passed with. New Machines get this.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    previous:
                      description: What was proven before that.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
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
