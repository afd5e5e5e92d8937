# The control planes that Nimbus runs in the management cluster.
uses: [common]

types:
  Image: {type: string, maxLength: 512, pattern: '^[a-z0-9][-A-Za-z0-9._:/@]*$'}

  Hosting::Images:
    description: Container images.
    fields:
      kubernetes: {type: Image, required: true, description: "The registry and path that has kube-apiserver, kube-controller-manager, kube-scheduler and kube-proxy."}
      etcd: {type: Image, required: true, description: "One with etcd and etcdutl, 3.5.10 or later, on its PATH."}
      nimbus: {type: Image, required: true, description: "The controller's, which also has the tunnel and the archive."}
      coreDNS: {type: Image, required: true, member: core_dns, description: CoreDNS.}
      problemDetector: {type: Image, description: "node-problem-detector. Without it, none is installed."}

  Oidc:
    description: The issuer that tenants sign in with. The management cluster must trust it in the same way.
    fields:
      issuerUrl: {type: string, required: true, maxLength: 2048, pattern: '^https://[-.A-Za-z0-9]+(:[0-9]{1,5})?(/[!-~]*)?$', description: As in its tokens.}
      clientId: {type: string, required: true, minLength: 1, maxLength: 253, description: The audience of its tokens.}
      caBundle: {type: string, maxLength: 65536, description: "The authorities of its certificate, in PEM; the public ones if absent."}
      usernameClaim: {type: string, minLength: 1, maxLength: 253, default: email, description: The claim that names a user.}
      usernamePrefix: {type: string, maxLength: 253, description: It goes before that name.}
      groupsClaim: {type: string, minLength: 1, maxLength: 253, default: groups, description: The claim that lists a user's groups.}
      groupsPrefix: {type: string, maxLength: 253, description: It goes before each.}

  EndpointPool:
    type: MaskedPrefix
    rules:
      - rule: "!isCIDR(self) || (cidr(self).ip().family() == 4 && cidr(self).prefixLength() >= 16)"
        message: must be IPv4, and a /16 or smaller

  Hosting:
    description: How the control planes of its hosted Clusters are run. Without it, admins bring them all.
    rules:
      - rule: "!isCIDR(self.endpointPool) || cidr('100.64.0.0/10').containsCIDR(self.endpointPool)"
        fieldPath: .endpointPool
        message: must be within 100.64.0.0/10, which hosts cannot otherwise reach
    fields:
      endpointPool: {type: EndpointPool, required: true, description: Each Cluster's API server gets one of these addresses. Route them to the management cluster's Nodes.}
      publicPool: {type: EndpointPool, optional: true, description: "The same, from the Internet, for Clusters that ask to be public."}
      proxyUrl: {type: string, maxLength: 2048, pattern: '^(https?|socks5)://[!-~]+$', description: A proxy by which tenants reach endpointPool from outside their VPCs.}
      versions:
        description: The releases of Kubernetes on offer, such as v1.34.3, and one for each minor version.
        type: list<string>
        required: true
        minItems: 1
        maxItems: 16
        items: {maxLength: 32, pattern: '^v1[.][0-9]{1,3}[.][0-9]+[-.a-z0-9]*$'}
        rules:
          - rule: self.all(a, self.exists_one(b, a.find('^v1[.][0-9]+') == b.find('^v1[.][0-9]+')))
            message: two are of the same minor version; keep the one that its Clusters are to run
      images: {type: Hosting::Images, required: true}
      oidc: {type: Oidc, optional: true}
      replicas: {type: integer, enum: [1, 3, 5], default: 3, description: Of each API server and etcd. A Cluster keeps the number that it began with.}
      storageClass: {type: string, maxLength: 253, description: "For the volumes of new Clusters; the management cluster's default if absent."}
      serverMemoryGiB: {type: integer, minimum: 1, maximum: 1024, default: 8, member: server_memory_gib, description: The limit of each API server.}
      snapshotSeconds: {type: Seconds, default: 3600, member: snapshot_interval, description: Between snapshots of each etcd.}
      snapshotsKept: {type: integer, minimum: 1, maximum: 100, default: 24, description: How many of the newest are kept.}
      certificateSeconds: {type: Seconds, minimum: 60, default: 7776000, member: certificate_lifetime, description: The life of a certificate. It is renewed after two thirds of that.}
      rolloutSeconds: {type: Seconds, default: 600, member: rollout_deadline, description: For a new API server to become ready.}

  SnapshotName: {type: string, maxLength: 16, pattern: '^[0-9]{8}T[0-9]{6}Z$'}

  ControlPlaneStatus::Restore:
    description: The restore that was last asked for.
    fields:
      snapshot: {type: string, description: "From which snapshot; absent once spec.restoreFrom is."}
      incarnation: {type: integer, description: The etcd that is made from it.}

  ControlPlaneStatus:
    description: Of a hosted Cluster.
    fields:
      ready: {type: Readiness, embed: true}
      observedGeneration: {type: int64, description: The generation that this is about.}
      name: {type: string, description: It begins the names of its objects in the Namespace nimbus-hosting.}
      address: {type: Ip4, optional: true, description: Of its API server.}
      publicAddress: {type: Ip4, optional: true, description: "The same, on the Internet."}
      version: {type: string, maxLength: 5, description: "The minor version that all its API servers have run, such as 1.34."}
      release: {type: string, description: "The release of that, such as v1.34.3."}
      replicas: {type: integer, description: Of its API server and etcd.}
      storageClass: {type: string, description: Of its volumes.}
      incarnation: {type: integer, description: Which etcd it serves from. Each restore makes another.}
      restore: {type: ControlPlaneStatus::Restore}
      snapshots: {type: list<string>, description: "Those that can be restored, oldest first. Each is named by its time."}
      authority: {type: string, description: "The certificate of its authority, in PEM."}
      issuerUrl: {type: string, description: The OIDC issuer that it trusts.}
      clientId: {type: string, description: The audience that it expects.}
      proxyUrl: {type: string, description: The Zone's proxy.}
