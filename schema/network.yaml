# How the planners' network model (src/config) is stored. dataplane.yaml builds the data plane's own
# format on these, so a field that is added here reaches the data plane too.
#
# A DPU refuses a key that it does not know, since it could be one that forbids something. So a new
# field is left out while it has its default value, and raises config::level.
includes: [config/network.h, config/platform.h]
uses: [common]

types:
  PortRange: {type: string, cpp: config::PortRange}
  PublicKey: {type: string, pattern: '^[0-9a-f]{64}$', cpp: config::PublicKey}
  ServicePort: {type: string, cpp: config::ServicePort}
  ServicePorts: {type: list<ServicePort>, maxItems: @max_balancer_ports@, afterRead: sort_ports}
  LeaseSeconds: {type: integer, minimum: @min_lease_seconds@, maximum: @max_lease_seconds@, default: 3600, cpp: uint32_t}

  Vlan: {type: integer, minimum: 1, maximum: @max_vlan@, cpp: uint16_t}
  Mbps: {type: integer, minimum: 1, maximum: @max_mbps@, cpp: unsigned}
  ExportedPrefixes: {type: list<Prefix>, maxItems: @max_exported_prefixes@}

  Bandwidth:
    cpp: config::Bandwidth
    closed: true
    fields:
      egressMbps: {type: Mbps, description: "The most that it may send, in megabits of IP packets a second."}
      ingressMbps: {type: Mbps, description: The most that it may receive.}

  Bgp:
    cpp: config::Bgp
    closed: true
    fields:
      asn: {type: Asn}
      peerAsn: {type: Asn, optional: true}
      imports: {type: list<Prefix>, always: true, maxItems: @max_imported_prefixes@}
      exports: {type: ExportedPrefixes}
      maxRoutes: {type: integer, minimum: 1, maximum: @max_router_routes@, cpp: unsigned}
      bfdMilliseconds: {type: integer, minimum: 50, maximum: 10000, cpp: unsigned}

  FlowLogs:
    cpp: config::FlowLogs
    closed: true
    fields:
      collector:
        description: "Where DPUs send IPFIX by UDP, from their management ports, such as 192.0.2.9:4739."
        type: string
        cpp: IpAndPort
        required: true
        maxLength: 53
        rules:
          - rule: >-
              self.matches('^([0-9.]+|[[][0-9a-f:]+[]]):[1-9][0-9]{0,4}$')
              && isIP(self.substring(0, self.lastIndexOf(':')).replace('[', '').replace(']', ''))
              && int(self.substring(self.lastIndexOf(':') + 1)) <= 65535
            message: not an address and port; write one such as 192.0.2.9:4739 or [2001:db8::9]:4739
      intervalSeconds: {type: integer, minimum: 5, maximum: 3600, default: 60, cpp: unsigned, description: Between the records of a flow that lasts.}

  EncryptionMode:
    cpp: config::EncryptionMode
    values:
      None: config::EncryptionMode::none
      Accept: config::EncryptionMode::accept
      Prefer: config::EncryptionMode::prefer
      Required: config::EncryptionMode::required

  Direction:
    cpp: Direction
    values: {ingress: Direction::ingress, egress: Direction::egress}

  Protocol:
    description: ICMP covers ICMPv6 too. Any if absent.
    cpp: std::optional<Protocol>
    values: {TCP: Protocol::tcp, UDP: Protocol::udp, SCTP: Protocol::sctp, ICMP: Protocol::icmp, Any: std::nullopt}

  Peer:
    type: Prefix
    maxLength: 43
    rules:
      - rule: isCIDR(self) && cidr(self) == cidr(self).masked()
        message: not a prefix with its host bits clear; write one such as 10.0.0.0/24 or fd00::1/128

  Ports:
    description: Destination ports, as 443 or "8000-8100"; all of them if absent.
    type: list<int-or-string>
    minItems: 1
    items:
      cpp: config::PortRange
      codec: port_range
      minimum: 1
      maximum: 65535
      maxLength: 11
      pattern: '^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$'
      rules:
        - rule: >-
            type(self) == int || !self.matches('^[0-9]+(-[0-9]+)?$')
            || int(self.substring(self.indexOf('-') + 1)) <= 65535
          message: the highest port is 65535
        - rule: >-
            type(self) == int || !self.matches('^[0-9]+-[0-9]+$')
            || int(self.find('[0-9]+')) <= int(self.substring(self.indexOf('-') + 1))
          message: the range runs backwards; put the lower port first

  Match:
    cpp: config::Rule
    closed: true
    afterRead: check_ports
    rules:
      - rule: "!has(self.ports) || (has(self.protocol) && self.protocol in ['TCP', 'UDP', 'SCTP'])"
        fieldPath: .ports
        message: only TCP, UDP and SCTP have ports; set protocol
    fields:
      protocol: {type: Protocol}

  ServiceEndpoint:
    cpp: config::Service
    closed: true
    fields:
      name: {type: string, required: true, maxLength: 63, description: What traces call it.}
      rule:
        type: Match
        embed: true
        fields:
          to: {type: list<Peer>, required: true, minItems: 1, maxItems: 16, member: peers, description: "Its addresses, as prefixes."}
          ports: {type: Ports, maxItems: 32}

  Dns:
    cpp: config::Dns
    closed: true
    dense: true
    afterRead: trim_domains
    fields:
      servers: {type: list<Address>, maxItems: @max_dns_servers@, description: Up to @max_dns_servers@ IP addresses.}
      searchDomains:
        description: Up to @max_search_domains@ domain names, of @max_search_bytes@ characters in all.
        type: list<string>
        maxItems: @max_search_domains@
        rules:
          - rule: self.map(d, size(d)).sum() <= @max_search_bytes@
            message: longer than @max_search_bytes@ characters in all; remove a domain
        items:
          maxLength: 253
          rules:
            - rule: self.matches('^[-_A-Za-z0-9]{1,63}([.][-_A-Za-z0-9]{1,63})*[.]?$')
              message: not a domain name; write one such as example.com

  NatBlock:
    cpp: config::NatBlock
    closed: true
    fields:
      address: {type: Ip4, required: true, description: "A public address, which others may use too."}
      ports: {type: PortRange, required: true, description: The range that is its alone.}

  Segment:
    cpp: config::Segment
    closed: true
    fields:
      subnet: {type: Prefix, required: true, description: The segment's prefix.}
      gateway: {type: Ip, required: true, description: The DPU's address on it.}

  HostAddress:
    cpp: config::HostAddress
    closed: true
    rules:
      - rule: >-
          isCIDR(self.subnet) && isIP(self.address) && isIP(self.gateway)
          && cidr(self.subnet) == cidr(self.subnet).masked()
          && cidr(self.subnet).containsIP(self.address)
          && cidr(self.subnet).containsIP(self.gateway)
          && self.address != self.gateway
        message: needs a subnet, and two different addresses within it
    fields:
      address: {type: Ip, required: true, maxLength: 45, description: The router's.}
      subnet: {type: Prefix, required: true, maxLength: 43, description: The link's.}
      gateway: {type: Ip, required: true, maxLength: 45, description: The edge's.}

  EdgeLink:
    cpp: config::Interface
    closed: true
    afterRead: make_stateless
    fields:
      port: {type: string, required: true, maxLength: 15, description: A host port of its data plane.}
      mac: {type: Mac, required: true, pattern: '^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$', description: The router's MAC address.}
      addresses: {type: list<HostAddress>, required: true, minItems: 1, maxItems: 2, description: One of each family at most.}
      capacityMbps: {type: Mbps, description: "What the link carries towards the Internet. When tenants want more, they get equal shares of it."}

  SharedAddress:
    cpp: config::SharedAddress
    closed: true
    fields:
      address: {type: Ip, required: true, description: The address.}
      public: {type: boolean, always: true, member: is_public, description: Whether the Internet reaches it.}
      ports: {type: ServicePorts, description: "The ports that it admits, such as TCP/443."}
      sources: {type: list<Prefix>, maxItems: @max_balancer_sources@, description: "The clients that it admits; any, if absent."}
      clientAffinity: {type: boolean, member: has_client_affinity, description: Whether all of a client's connections go to one Node.}

  HeldAddress:
    type: SharedAddress
    fields:
      draining: {type: boolean, member: is_draining}

  Backends:
    cpp: config::Backends
    closed: true
    dense: true
    fields:
      pods: {type: list<Prefix>, maxItems: 2}
      ports: {type: ServicePorts}

  BoundInterface:
    cpp: config::Interface
    closed: true
    fields:
      port: {type: string, required: true}
      mac: {type: Mac, required: true}
      primary: {type: boolean, always: true}
      addresses: {type: list<HostAddress>, always: true, maxItems: 2}
      routed: {type: list<Prefix>, always: true, maxItems: @max_blocks@}
      attached: {type: list<Segment>, always: true, maxItems: @max_blocks@}
      boots: {type: boolean}
      id: {type: string, always: true}
      stateful: {type: boolean, always: true}
      policies: {type: list<string>, always: true, maxItems: @max_policies@}
      nat: {type: NatBlock, optional: true}
      extraNat: {type: list<NatBlock>, maxItems: @max_nat_blocks@}
      natDraining: {type: boolean, member: is_nat_draining}
      publicAddress: {type: Ip4, optional: true}
      publicPrefixes: {type: list<Prefix>, always: true, maxItems: @max_blocks@}
      shared: {type: list<HeldAddress>, maxItems: @max_shared_addresses@}
      backends: {type: Backends}
      refusesNew: {type: list<Direction>, maxItems: 2}
      vlan: {type: Vlan}
      name: {type: string}
      bgp: {type: Bgp, optional: true}
      bandwidth: {type: Bandwidth}
      internetBandwidth: {type: Bandwidth}

  BoundPeer:
    cpp: config::Peer
    closed: true
    fields:
      name: {type: string, required: true}
      id: {type: string, maxLength: 255}
      vni: {type: Vni, required: true}
      mtu: {type: Mtu}
      encryption: {type: EncryptionMode}
      imports: {type: ExportedPrefixes, required: true}
      exports: {type: ExportedPrefixes, required: true}
      domain: {type: string}
      hostAnnounced: {type: list<Prefix>, maxItems: @max_vpc_prefixes@}

  BoundEncryption:
    cpp: config::Encryption
    closed: true
    fields:
      mode: {type: EncryptionMode, required: true}
      id: {type: string, always: true}

  # A VPC with one interface. Its members are in Memberships.
  BoundVpc:
    cpp: config::Vpc
    closed: true
    opaque: true
    fields:
      name: {type: string, required: true}
      vni: {type: Vni, required: true}
      mtu: {type: Mtu}
      leaseSeconds: {type: LeaseSeconds}
      dns: {type: Dns, always: true}
      prefixes: {type: list<Prefix>, always: true}
      interfaces: {type: list<BoundInterface>, required: true, minItems: 1, maxItems: 1}
      publicAccess: {type: boolean, always: true}
      publicServices: {type: boolean, always: true}
      services: {type: list<ServiceEndpoint>}
      encryption: {type: BoundEncryption}
      peers: {type: list<BoundPeer>, maxItems: @max_peerings@}
      domains: {type: list<string>, maxItems: 2}
      hostAnnounced: {type: list<Prefix>, maxItems: @max_vpc_prefixes@}
      connected: {type: list<Prefix>}
