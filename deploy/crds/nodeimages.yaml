apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeimages.nimbus.dev
spec:
  group: nimbus.dev
  scope: Cluster
  names: {kind: NodeImage, plural: nodeimages, singular: nodeimage, categories: [nimbus]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Train, type: string, jsonPath: '.spec.releaseTrain'}
        - {name: Kubernetes, type: string, jsonPath: '.spec.kubernetesVersion'}
        - {name: GPU-Driver, type: string, jsonPath: '.spec.gpuDriver'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: >-
            Something that a host can boot. Its DPU fetches its files, and serves them only if
            their digests match.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              description: What the platform team declares. What is booted cannot be changed.
              required: [kernel, image]
              x-kubernetes-validations:
                - rule: >-
                    self.kernel == oldSelf.kernel && self.image == oldSelf.image
                    && self.commandLine == oldSelf.commandLine
                    && (has(self.root) ? has(oldSelf.root) && self.root == oldSelf.root : !has(oldSelf.root))
                    && (has(self.shim) ? has(oldSelf.shim) && self.shim == oldSelf.shim : !has(oldSelf.shim))
                    && (has(self.grub) ? has(oldSelf.grub) && self.grub == oldSelf.grub : !has(oldSelf.grub))
                  message: hosts have booted this; create another NodeImage
                - rule: has(self.shim) == has(self.grub)
                  fieldPath: .grub
                  message: shim loads GRUB; give both or neither
              properties:
                kernel:
                  description: A Linux kernel. Under secure boot, shim must trust whoever signed it.
                  type: object
                  required: [url, sha256]
                  properties: &file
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
                image:
                  description: Its initial RAM disk, which holds the whole system or fetches the rest.
                  type: object
                  required: [url, sha256]
                  properties: *file
                root:
                  description: A root file system for the initial RAM disk to fetch from the DPU, as root.squashfs.
                  type: object
                  required: [url, sha256]
                  properties: *file
                shim:
                  description: The first loader for UEFI, signed by a key that the firmware trusts. Without it, hosts get iPXE, which is unsigned.
                  type: object
                  required: [url, sha256]
                  properties: *file
                grub:
                  description: The network build of GRUB, signed by a key that shim trusts.
                  type: object
                  required: [url, sha256]
                  properties: *file
                commandLine:
                  description: More arguments for the kernel.
                  type: string
                  maxLength: 1024
                  default: ""
                  x-kubernetes-validations:
                    - rule: self.matches('^[-A-Za-z0-9 _.,:=/+@]*$')
                      message: a loader would act on some of this; use letters, digits, spaces and -_.,:=/+@
                releaseTrain: {type: string, enum: [stable, latest], default: stable, description: The train that it is on.}
                kubernetesVersion: {type: string, maxLength: 63, description: That of its kubelet. Pools choose only among images that have one.}
                kernelVersion: {type: string, maxLength: 63, description: That of its kernel.}
                gpuDriver: {type: string, maxLength: 63, description: The version of its GPU driver.}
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
