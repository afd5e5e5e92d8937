# A data plane's `network`: what its operator sends it, what it saves, and what its config file can
# have. docs/dataplane.md describes the keys. Most are those of a DPU object's Bindings, but here no
# API server has checked them, so the reader does.
library: config
includes: [config/network.h]

types:
  Unicast: {type: Ip4, required: true, afterRead: check_unicast}
  UnicastMac: {type: Mac, afterRead: check_unicast}

  # An empty list would read as "anything", which its author is unlikely to have meant.
  ConfigPeers: {type: list<Prefix>, member: peers, maxItems: @max_rule_items@, afterRead: refuse_empty}
  ConfigMatch:
    type: Match
    fields:
      ports: {type: Ports, minItems: 0, maxItems: @max_rule_items@, afterRead: refuse_empty}
  ConfigRule:
    type: ConfigMatch
    fields:
      action: {type: RuleAction, required: true, member: allows}
      addressSet: {type: string}
  ConfigRules: {type: list<ConfigRule>, optional: true, maxItems: @max_rules@}

  ConfigPolicy:
    cpp: config::Policy
    exported: policy
    closed: true
    afterRead: add_id
    fields:
      id: {type: string}
      name: {type: string, required: true}
      ingress: {type: ConfigRules, member: "rules[index(Direction::ingress)]", items: {fields: {from: {type: ConfigPeers}}}}
      egress: {type: ConfigRules, member: "rules[index(Direction::egress)]", items: {fields: {to: {type: ConfigPeers}}}}

  ConfigService:
    cpp: config::Service
    closed: true
    fields:
      name: {type: string, required: true}
      rule: {type: ConfigMatch, embed: true, fields: {to: {type: ConfigPeers, required: true}}}

  ConfigNatBlock: {type: NatBlock, exported: nat_block, fields: {address: {type: Unicast}}}

  ConfigBgp: {type: Bgp, exported: bgp}

  ConfigLink:
    type: EdgeLink
    exported: edge_link
    fields:
      mac: {type: UnicastMac}
      addresses: {required: null, minItems: null, always: true, items: {afterRead: check_addresses}}

  ConfigInterface:
    type: BoundInterface
    fields:
      mac: {type: UnicastMac}
      addresses: {items: {afterRead: check_addresses}}
      attached: {items: {afterRead: check_addresses}}
      nat: {type: ConfigNatBlock}
      extraNat: {type: list<ConfigNatBlock>, maxItems: @max_nat_blocks - 1@}
      publicAddress: {afterRead: check_unicast}
      alsoResolves: {type: list<string>, maxItems: @max_host_ports@}
      shared: {items: {fields: {address: {afterRead: check_unicast}}}}

  ConfigMembers:
    type: list<object>
    maxItems: 65536
    items:
      cpp: config::Member
      closed: true
      fields:
        vtep: {type: Unicast}
        prefixes: {type: list<Prefix>, always: true, maxItems: @max_member_prefixes@}
        publicKeys: {type: list<PublicKey>, maxItems: @max_public_keys@}
        name: {type: string}
        addresses: {type: list<Ip>, maxItems: 2}

  StaticRoutes:
    type: list<object>
    maxItems: 200000
    items:
      cpp: config::StaticRoute
      closed: true
      afterRead: add_router_mac
      fields:
        prefix: {type: Prefix, required: true}
        vtep: {type: Unicast}
        routerMac: {type: UnicastMac, always: true}

  # The routes to them fit in one DHCP reply.
  AddressSpace: {type: list<Prefix>, always: true, maxItems: @max_vpc_prefixes + max_public_prefixes@}

  StaticKey:
    cpp: config::StaticKey
    required: true
    closed: true
    fields:
      spi: {type: integer, cpp: uint32_t, required: true, minimum: 256, maximum: 2147483647}
      key: {type: string, required: true, codec: traffic_key}

  StaticPeer:
    cpp: config::StaticPeer
    closed: true
    fields: {vtep: {type: Ip4, required: true}, send: {type: StaticKey}, receive: {type: StaticKey}}

  ConfigVpc:
    type: BoundVpc
    fields:
      dns: {afterRead: check_domains}
      prefixes: {type: AddressSpace}
      interfaces: {type: list<ConfigInterface>, required: null, always: true, minItems: null, maxItems: null}
      members: {type: ConfigMembers}
      peers: {items: {fields: {members: {type: ConfigMembers}}}}
      routes: {type: StaticRoutes}
      services: {type: list<ConfigService>, maxItems: @max_rule_items@}
      encryption: {afterRead: check_id, fields: {staticPeers: {type: list<StaticPeer>, maxItems: 1024}}}

  ConfigInternet:
    cpp: config::Internet
    closed: true
    fields:
      vpc:
        cpp: config::Vpc
        embed: true
        fields:
          vni: {type: Vni, required: true}
          mtu: {type: Mtu}
          prefixes: {type: AddressSpace}
          members: {type: ConfigMembers}
          routes: {type: StaticRoutes}
          edge: {type: object, parentCodec: internet_edge}
      natHolders:
        type: list<object>
        maxItems: @max_nat_addresses * max_nat_holders@
        items:
          cpp: config::NatHolder
          closed: true
          fields: {vtep: {type: Unicast}, block: {type: ConfigNatBlock, embed: true}}

  ConfigNetwork:
    cpp: config::Network
    exported: network
    closed: true
    afterRead: add_router_mac
    fields:
      version: {type: string, always: true}
      vtep: {type: Unicast}
      routerMac: {type: UnicastMac, always: true}
      evpn:
        cpp: config::Evpn
        optional: true
        closed: true
        dense: true
        fields:
          asn: {type: Asn, required: true}
          routeTargetAsn: {type: integer, cpp: uint16_t, required: true, minimum: 1, maximum: 65535}
          peer: {type: Ip4}
          port: {type: Port}
          source: {type: Ip4}
      vpcs: {type: list<ConfigVpc>, always: true}
      internet: {type: ConfigInternet, optional: true}
      policies: {type: list<ConfigPolicy>}
      addressSets: {type: map<list<Prefix>>}
      flowLogs: {type: FlowLogs, optional: true}
      keys:
        cpp: config::KeyOrders
        closed: true
        fields: {rotation: {type: string, always: true}, settled: {type: PublicKey, optional: true}}
