# What joins a VPC to other private networks: another VPC, or the tenant's own routers.
uses: [network]

types:
  ChosenPrefixes:
    type: list<MaskedPrefix>
    minItems: 1
    maxItems: @max_exported_prefixes@

  VpcPeering::Spec:
    description: What the tenant asks for. Its two VPCs cannot be changed.
    rules:
      - rule: self.vpc == oldSelf.vpc && self.peer == oldSelf.peer
        message: vpc and peer cannot be changed; delete this peering and create another
    fields:
      vpc: {type: ObjectName, required: true, maxLength: 30, description: A VPC in the same namespace.}
      peer:
        description: The other VPC, which must have a VPCPeering that names this one.
        cpp: Name
        required: true
        fields:
          namespace: {type: ObjectName, required: true, maxLength: 63, member: namespace_name, description: Its namespace.}
          vpc: {type: ObjectName, required: true, maxLength: 30, member: name, description: Its name.}
      prefixes: {type: ChosenPrefixes, description: The parts of this VPC that the other may reach; all of it if absent.}
      peerPrefixes: {type: ChosenPrefixes, description: "What the other exports is accepted only within these; anywhere if absent."}

  VpcPeering::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      imported: {type: ExportedPrefixes, description: The other VPC's prefixes that this one has accepted.}
      refused: {type: ExportedPrefixes, description: "Those that it has not, as they are outside peerPrefixes or overlap something that it already reaches."}

  VpcPeering:
    description: >-
      One half of the link between two VPCs of one Zone. They are joined while each has a VPCPeering
      that names the other. Neither reaches the other's further peers, and both firewalls apply.
    resource:
      kind: VPCPeering
      plural: vpcpeerings
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: VPC, type: string, jsonPath: .spec.vpc}
        - {name: Peer Namespace, type: string, jsonPath: .spec.peer.namespace}
        - {name: Peer VPC, type: string, jsonPath: .spec.peer.vpc}
        - {name: Imported, type: string, jsonPath: .status.imported}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: VpcPeering::Spec, required: true}
      status: {type: VpcPeering::Status}
    declarations: |
      Name vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }

  DirectConnect::Spec:
    description: What the platform team declares.
    rules:
      - rule: self.vpc == oldSelf.vpc && self.edge == oldSelf.edge
        message: vpc and edge cannot be changed; delete this DirectConnect and create another
      - rule: self.asn != self.routerAsn
        fieldPath: .routerAsn
        message: must differ from asn, as the session is external BGP
      - rule: size(self.addresses) == 1 || self.addresses[0].address.contains(':') != self.addresses[1].address.contains(':')
        fieldPath: .addresses
        message: give at most one of each family
    fields:
      vpc: {type: ObjectName, required: true, maxLength: 30, description: A VPC in the same namespace.}
      edge: {type: ObjectName, required: true, maxLength: 63, description: An edge of the VPC's Zone.}
      port: {type: string, required: true, maxLength: 15, description: A host port of the edge's data plane.}
      vlan: {type: Vlan, description: The tag of its frames; none if absent.}
      mac: {type: Mac, required: true, pattern: '^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$', description: The router's MAC address.}
      addresses:
        description: One of each family at most. The VPC gets a route to each subnet.
        type: list<HostAddress>
        required: true
        minItems: 1
        maxItems: 2
        items: {fields: {subnet: {type: UsablePrefix}}}
      mtu: {type: Mtu, description: The link's.}
      asn: {type: Asn, default: 65534, description: The edge's AS number in this session.}
      routerAsn: {type: Asn, required: true, description: The router's.}
      importPrefixes:
        description: The router's routes are accepted only within these.
        type: list<UsablePrefix>
        required: true
        minItems: 1
        maxItems: @max_imported_prefixes@
      exportPrefixes: {type: ChosenPrefixes, description: The parts of the VPC that the router is told of and may reach; all of it if absent.}
      maxRoutes: {type: integer, minimum: 1, maximum: @max_router_routes@, default: 100, cpp: unsigned, description: The session ends if the router announces more.}
      bfdMilliseconds: {type: integer, minimum: 50, maximum: 10000, default: 300, cpp: unsigned, description: Between BFD packets. The link is down once three are missed.}
      bandwidth:
        description: Limits on its traffic.
        type: Bandwidth
        fields:
          egressMbps: {description: From the router.}
          ingressMbps: {description: To the router.}

  DirectConnect::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      routes: {type: integer, always: true, description: How many of the router's routes are accepted.}
      bfd: {type: boolean, always: true, member: has_bfd, description: Whether BFD is up.}

  DirectConnect:
    description: >-
      A link from an edge to a tenant's router, with external BGP and BFD, which joins the tenant's
      own network to one VPC. The platform team writes it.
    resource:
      kind: DirectConnect
      plural: directconnects
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: VPC, type: string, jsonPath: .spec.vpc}
        - {name: Edge, type: string, jsonPath: .spec.edge}
        - {name: Port, type: string, jsonPath: .spec.port}
        - {name: VLAN, type: integer, jsonPath: .spec.vlan}
        - {name: Routes, type: integer, jsonPath: .status.routes}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: DirectConnect::Spec, required: true}
      status: {type: DirectConnect::Status}
    declarations: |
      Name vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }
