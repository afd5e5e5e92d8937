apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: recoveries.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: Recovery, plural: recoveries, singular: recovery, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Proceed, type: boolean, jsonPath: '.spec.proceed'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            While this exists, the controller changes nothing, since the management cluster may have
            been restored from a backup that is older than what its DPUs enforce. The controller
            makes it, and deletes it when the DPUs and the cluster agree.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name == 'restore'
              message: "metadata.name: there is only one Recovery; name it restore"
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              description: What the platform team decides.
              properties:
                proceed:
                  description: >-
                    Once no DPU is silent, take the doubtful Machines out of service and have every
                    DPU go back to what the cluster says. First switch off any DPU that was
                    registered after the backup.
                  type: boolean
                  default: false
                holders:
                  description: >-
                    By doubtful Machine, who holds it: TENANT for bare metal, or TENANT/CLUSTER. With
                    proceed, it then stays in that tenant's service.
                  type: object
                  maxProperties: 20000
                  additionalProperties: {type: string, maxLength: 127, pattern: '^[a-z0-9][-a-z0-9]*(/[a-z0-9][-.a-z0-9]*)?$'}
            status:
              description: What has been observed.
              type: object
              properties:
                silentDpus:
                  description: Those that have not said what they enforce.
                  type: array
                  items: {type: string}
                doubtfulMachines:
                  description: By Machine, why it may have a tenant that the cluster does not know of.
                  type: object
                  additionalProperties: {type: string}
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
