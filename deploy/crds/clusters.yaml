apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.nimbus.dev
spec:
  group: nimbus.dev
  scope: Namespaced
  names: {kind: Cluster, plural: clusters, singular: cluster, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: VPC, type: string, jsonPath: '.spec.vpc'}
        - {name: Endpoint, type: string, jsonPath: '.spec.endpoint'}
        - {name: Machines, type: integer, jsonPath: '.status.machines'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            A Kubernetes cluster that Machines can join. The platform team brings its control plane
            and writes this; the tenant reads it. Deleting it releases its Machines.
          type: object
          required: [spec]
          x-kubernetes-validations:
            # A running Node knows only the one that it booted with.
            - rule: self.spec.endpoint == oldSelf.spec.endpoint || oldSelf.?status.?machines.orValue(0) == 0
              fieldPath: .spec.endpoint
              message: >-
                cannot be changed while the Cluster has Machines, as they would be cut off; take them
                back first, or move the address to the new API server
            - rule: >-
                !has(oldSelf.spec.tunnelPort) || self.spec.?tunnelPort == oldSelf.spec.?tunnelPort ||
                oldSelf.?status.?machines.orValue(0) == 0
              fieldPath: .spec.tunnelPort
              message: cannot be changed while the Cluster has Machines, as their tunnels would be cut off; take them back first
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              description: What the platform team declares.
              required: [kubeconfigSecret, endpoint, vpc, podCidrName, serviceCidrName, internalLbCidrNames]
              x-kubernetes-validations:
                - rule: >-
                    has(self.podCidrNameV6) == has(self.serviceCidrNameV6)
                    && has(self.podCidrNameV6) == has(self.internalLbCidrNamesV6)
                  message: set all three of podCidrNameV6, serviceCidrNameV6 and internalLbCidrNamesV6, or none
                - rule: has(self.podCidrNameV6) == has(oldSelf.podCidrNameV6)
                  fieldPath: .podCidrNameV6
                  message: cannot be changed; create another Cluster
                - rule: >-
                    self.podCidrName != self.serviceCidrName && !(self.podCidrName in self.internalLbCidrNames)
                    && !(self.serviceCidrName in self.internalLbCidrNames)
                  message: Pods, Services and load balancers need a prefix each; name different ones
              properties:
                kubeconfigSecret:
                  description: A Secret in nimbus-system whose key `kubeconfig` makes the controller its admin.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                endpoint:
                  description: The IP:PORT at which Nodes reach its API server, whatever their policies say. It cannot be changed while the Cluster has Machines.
                  type: string
                  maxLength: 53
                  x-kubernetes-validations:
                    - rule: >-
                        self.matches(':[1-9][0-9]{0,4}$') && int(self.find('[0-9]+$')) <= 65535
                        && (self.matches('^[0-9.]+:[0-9]+$') ? isIP(self.find('^[0-9.]+'))
                        : self.matches('^[[][0-9a-fA-F]*:[0-9a-fA-F:]+[]]:[0-9]+$') && isIP(self.find('[0-9a-fA-F:]+')))
                      message: not an address and port; write one such as 192.0.2.10:6443
                tunnelPort:
                  description: The port of that address where nimbus-tunnel, or Konnectivity, takes the connections of Nodes.
                  type: integer
                  minimum: 1
                  maximum: 65535
                cni:
                  description: Nimbus gives each Node a CNI config for its Pod block, unless this is None and the cluster brings its own. From each Node's next boot.
                  type: string
                  enum: [Nimbus, None]
                  default: Nimbus
                image: {type: string, maxLength: 63, description: "The NodeImage that its Nodes next boot, unless their pool asks for another."}
                kubernetesVersion: {type: string, maxLength: 63, description: "Such as 1.34. Pools then choose only among images that have it."}
                quota:
                  description: The most Machines that pools may take the tenant to. Its Clusters in a Zone share the sum of theirs.
                  type: array
                  maxItems: 512
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [instanceType, computeClass]
                  items:
                    type: object
                    required: [instanceType, nodes]
                    properties:
                      instanceType: {type: string, maxLength: 63, description: Of which type.}
                      computeClass: {type: string, enum: [default, spot], default: default, description: In which class.}
                      nodes: {type: integer, minimum: 0, maximum: 100000, description: How many.}
                reservation:
                  description: Machines that no other tenant's pool may take. These add up likewise.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [instanceType]
                  items:
                    type: object
                    required: [instanceType, nodes]
                    properties:
                      instanceType: {type: string, maxLength: 63, description: Of which type.}
                      nodes: {type: integer, minimum: 0, maximum: 100000, description: How many.}
                maxCordonedPercent:
                  description: How much of a pool faults may take out at once. One Node always may.
                  type: integer
                  minimum: 1
                  maximum: 100
                  default: 25
                maxPublicLoadBalancers: {type: integer, minimum: 0, maximum: @max_shared_addresses@, default: 16, description: "How many public addresses its Services may have, within the tenant's quota."}
                autoscaler:
                  description: The built-in autoscaler.
                  type: object
                  properties:
                    enabled: {type: boolean, default: true, description: Turn it off to run the upstream one.}
                    idleSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 600, description: How long a Node is idle before it is given up.}
                vpc:
                  description: A VPC in the same namespace.
                  type: string
                  maxLength: 30
                  x-kubernetes-validations: &fixed
                    - rule: self == oldSelf
                      message: cannot be changed; create another Cluster
                podCidrName:
                  description: The IPv4 prefix of that VPC from which each Node gets 128 addresses for Pods.
                  type: string
                  minLength: 1
                  maxLength: 30
                  x-kubernetes-validations: *fixed
                serviceCidrName:
                  description: The prefix that its API server gives Services addresses from.
                  type: string
                  minLength: 1
                  maxLength: 30
                  x-kubernetes-validations: *fixed
                internalLbCidrNames:
                  description: The prefixes for its private load balancers; the first is the default.
                  type: array
                  minItems: 1
                  maxItems: 16
                  items: {type: string, maxLength: 30}
                  x-kubernetes-validations:
                    - rule: self.size() >= oldSelf.size() && oldSelf.all(i, name, self[i] == name)
                      message: Services may hold these addresses; only add to the end
                podCidrNameV6:
                  description: The same for IPv6, from which each Node gets a /64.
                  type: string
                  minLength: 1
                  maxLength: 30
                  x-kubernetes-validations: *fixed
                serviceCidrNameV6:
                  description: The same for IPv6.
                  type: string
                  minLength: 1
                  maxLength: 30
                  x-kubernetes-validations: *fixed
                internalLbCidrNamesV6:
                  description: The same for IPv6.
                  type: array
                  minItems: 1
                  maxItems: 16
                  items: {type: string, maxLength: 30}
                  x-kubernetes-validations:
                    - rule: self.size() >= oldSelf.size() && oldSelf.all(i, name, self[i] == name)
                      message: Services may hold these addresses; only add to the end
            status:
              description: What has been observed.
              type: object
              properties:
                machines: {type: integer, description: How many Machines it holds.}
                pools:
                  description: Its NodePools, as they were last seen.
                  type: array
                  items:
                    type: object
                    required: [name, uid]
                    properties:
                      name: {type: string, description: The NodePool.}
                      uid: {type: string, description: Its UID.}
                      instanceType: {type: string, description: Its type.}
                      target: {type: integer, description: The Nodes that it wants.}
                      current: {type: integer, description: Those that it has.}
                      queued: {type: integer, description: Those that await capacity.}
                      queuedSince: {type: string, format: date-time, description: Its place in the queue.}
                      ready: {type: boolean, description: Whether all is well with it.}
                      reason: {type: string, description: "Why, in one word."}
                      message: {type: string, description: "Why, for people."}
                loadBalancers:
                  description: The addresses that its Services have been given.
                  type: array
                  items:
                    type: object
                    required: [service, uid, address]
                    properties:
                      service: {type: string, description: Its namespace and name.}
                      uid: {type: string, description: Its UID.}
                      address: {type: string, description: The address.}
                      public: {type: boolean, description: Whether the Internet reaches it.}
                      ports: {type: array, maxItems: @max_balancer_ports@, items: {type: string}, description: "The ports that it admits, such as TCP/443."}
                      sources: {type: array, maxItems: @max_balancer_sources@, items: {type: string}, description: "The clients that it admits; any, if absent."}
                      clientAffinity: {type: boolean, description: Whether all of a client's connections go to one Node.}
                      local: {type: boolean, description: Whether its external traffic policy is Local.}
                      nodes: {type: array, items: {type: string}, description: The Nodes that take its new connections.}
                      drainingNodes: {type: array, items: {type: string}, description: "Those that keep their connections until their Pods end, or they are switched off."}
                      leavingNodes: {type: array, items: {type: string}, description: Those that keep their connections for a time.}
                      leavingUntil: {type: string, format: date-time, description: When that time ends.}
                backendPorts:
                  description: The target ports on which Nodes pass load balancers' connections to each other, whatever their policies say.
                  type: array
                  maxItems: @max_balancer_ports@
                  items: {type: string}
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
