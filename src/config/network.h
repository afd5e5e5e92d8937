// What a data plane enforces: one declarative value, which replaces the last whole or not at all.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/bgp.h"
#include "config/encryption.h"
#include "config/load_balancer.h"
#include "config/policy.h"
#include "net/socket.h"

namespace nimbus::config {

// Rises whenever a DPU can be asked for something new. Release d1cc057 has level 1; level 2 adds an
// interface's `refusesNew`, `extraNat`, `natDraining` and `backends`, all of a shared address but
// `address` and `public`, a boot order's `shim`, `grub`, `root` and `macs`, and everything for
// VLANs, peering, BGP with hosts and routers, names, bandwidth, flow logs and address sets.
inline constexpr int level = 2;

// An address that DHCP hands to the host, in a subnet that it shares with its gateway alone.
struct HostAddress {
  Ip address;
  Prefix subnet;
  Ip gateway;

  bool operator==(const HostAddress&) const = default;
};

// A layer 2 segment between host and DPU, on which any endpoint may take any address.
struct Segment {
  Prefix subnet;
  Ip gateway;

  bool operator==(const Segment&) const = default;
};

// A share of a public IPv4 address: the same ports in TCP and UDP, and as ICMP identifiers.
struct NatBlock {
  Ip4 address;
  PortRange ports;

  bool contains(Ip4 ip, uint16_t port) const { return ip == address && ports.contains(port); }
  bool overlaps(const NatBlock& other) const {
    return address == other.address && ports.first <= other.ports.last &&
           other.ports.first <= ports.last;
  }
  auto operator<=>(const NatBlock&) const = default;
};

// In megabits of IP packets a second. Zero is no limit.
struct Bandwidth {
  unsigned ingress_mbps = 0;
  unsigned egress_mbps = 0;

  unsigned mbps(Direction way) const {
    return way == Direction::egress ? egress_mbps : ingress_mbps;
  }
  bool operator==(const Bandwidth&) const = default;
};

struct Interface {
  std::string port;
  Mac mac;
  bool primary = true;                 // Gets the default route and DNS.
  std::vector<HostAddress> addresses;  // At most one of each family.
  std::vector<Prefix> routed;
  std::vector<Segment> attached;
  bool boots = false;  // Is told of the boot server, and reaches it.

  std::string id;  // Opaque. Flows end when it changes.
  bool stateful = true;
  std::vector<std::string> policies;  // Their ids, in order.
  std::optional<NatBlock> nat;
  std::vector<NatBlock> extra_nat;      // Each is used once those before it are full.
  bool is_nat_draining = false;         // The last of those takes no new flow.
  std::optional<Ip4> public_address;    // Stands, one to one, for its own IPv4 address.
  std::vector<Prefix> public_prefixes;  // Those of its own that need no translation.
  std::vector<SharedAddress> shared;
  Backends backends;
  // The directions in which its connections go on, but no new one opens except to a service.
  std::vector<Direction> refuses_new;

  uint16_t vlan = 0;  // Zero: it has the port's untagged frames.
  std::string name;   // For flow logs.
  std::optional<Bgp> bgp;
  Bandwidth bandwidth;
  Bandwidth internet_bandwidth;
  unsigned capacity_mbps = 0;              // Of an edge's link, which its tenants then share.
  std::vector<std::string> also_resolves;  // The host's other VPCs, whose names it gets here too.

  // As "eth0", or with a VLAN "eth0.101".
  std::string link_name() const;
  bool is_to_a_router() const { return bgp && bgp->peer_asn; }
  bool may_announce(const Ip& ip) const { return bgp && bgp->imports_address(ip); }
  const HostAddress* address(Family family) const;
  bool has_ipv4() const { return std::ranges::any_of(prefixes(), &Prefix::is_v4); }
  bool is_own_address(const Ip& ip) const {
    return std::ranges::find(addresses, ip, &HostAddress::address) != addresses.end();
  }
  const SharedAddress* find_shared(const Ip& ip) const {
    const auto found = std::ranges::find(shared, ip, &SharedAddress::address);
    return found == shared.end() ? nullptr : &*found;
  }
  // The first, and then the extra ones.
  std::vector<NatBlock> nat_blocks() const;
  size_t nat_port_count() const;
  const NatBlock* find_nat_block(Ip4 address, uint16_t nat_port) const;
  // Whether the host, or anything on it, may use this address.
  bool owns(const Ip& ip) const;
  // Everything that lives behind this interface alone.
  std::vector<Prefix> prefixes() const;
  // What is announced for it in its VPC.
  std::vector<Prefix> announced() const;
  bool operator==(const Interface&) const = default;
};

// Another VTEP in the VPC, and the prefixes that it may announce and send from.
struct Member {
  Ip4 vtep;
  std::vector<Prefix> prefixes;
  std::vector<PublicKey> public_keys;  // Oldest first.
  // In a VPC, its attachment's name, which stands for `addresses`. On an edge, its tenant's.
  std::string name;
  std::vector<Ip> addresses;

  bool operator==(const Member&) const = default;
};

// A member at this address (the dummy one of RFC 7600) announces nothing. So its prefixes have no
// route unless another member has them too, and never follow the default route.
inline constexpr Ip4 no_vtep{{192, 0, 0, 8}};

// It also makes its VTEP a member for its prefix.
struct StaticRoute {
  Prefix prefix;
  Ip4 vtep;
  Mac router_mac;

  bool operator==(const StaticRoute&) const = default;
};

struct Dns {
  std::vector<Ip> servers;
  std::vector<std::string> search_domains;

  bool operator==(const Dns&) const = default;
};

// Another VPC that this one is joined to.
struct Peer {
  std::string name;
  std::string id;  // As its Encryption has it.
  Vni vni{};
  unsigned mtu = 1500;
  EncryptionMode encryption{};  // Of the traffic between the two.
  std::vector<Prefix> imports;  // Its prefixes that we reach.
  std::vector<Prefix> exports;  // Ours that it reaches.
  std::string domain;
  std::vector<Prefix> host_announced;
  std::vector<Member> members;

  bool is_encrypted() const { return encryption != EncryptionMode::none; }
  bool operator==(const Peer&) const = default;
};

struct Vpc {
  std::string name;
  Vni vni{};
  unsigned mtu = 1500;
  uint32_t lease_seconds = 3600;
  Dns dns;
  std::vector<Prefix> prefixes;  // The VPC's own address space.
  std::vector<Interface> interfaces;
  std::vector<Member> members;
  std::vector<StaticRoute> routes;

  bool public_access = true;    // Whether hosts may open connections to the Internet.
  bool public_services = true;  // Whether their public addresses and prefixes are on it.
  std::vector<Service> services;
  Encryption encryption;

  std::vector<Peer> peers;
  std::vector<std::string> domains;    // Its members' names are under each of these.
  std::vector<Prefix> host_announced;  // Within these, any member with a name may announce.
  std::vector<Prefix> connected;       // Behind its tenant's routers.

  const Peer* peer(Vni other) const;
  bool has_encrypted_peers() const { return std::ranges::any_of(peers, &Peer::is_encrypted); }
  bool needs_keys() const { return encryption.is_on() || has_encrypted_peers(); }
  // What a host needs routes to, if this VPC does not have its default route.
  std::vector<Prefix> destinations() const;
  // What is announced to the Internet for one of its interfaces.
  std::vector<Prefix> exposed(const Interface& interface) const;
  bool operator==(const Vpc&) const = default;
};

struct NatHolder {
  Ip4 vtep;
  NatBlock block;

  bool operator==(const NatHolder&) const = default;
};

// The Zone's public VNI, in which DPUs and borders exchange packets with public addresses.
struct Internet {
  // It is routed as a VPC is. It has an interface only on an edge: the link to the next router.
  Vpc vpc;
  std::vector<NatHolder> nat_holders;  // Who else has blocks of our NAT addresses.

  bool is_edge() const { return !vpc.interfaces.empty(); }
  bool operator==(const Internet&) const = default;
};

// The iBGP session with the routing daemon on the same DPU.
struct Evpn {
  uint32_t asn = 0;
  uint16_t route_target_asn = 0;  // The same across the fabric, whatever each DPU's own AS.
  Ip4 peer{{169, 254, 179, 1}};
  uint16_t port = 179;
  Ip4 source{{127, 0, 0, 2}};

  // In an upgrade, two data planes peer at once.
  Ip4 spare_source() const { return (Ip(source) + 1).v4(); }
  bool operator==(const Evpn&) const = default;
};

struct FlowLogs {
  IpAndPort collector;
  unsigned interval_seconds = 60;  // Between the records of a flow that lasts.

  bool operator==(const FlowLogs&) const = default;
};

using AddressSets = std::map<std::string, std::vector<Prefix>>;

struct Network {
  std::string version;  // Opaque; reported back once this value is in force.
  Ip4 vtep;
  Mac router_mac;
  std::optional<Evpn> evpn;
  std::vector<Vpc> vpcs;
  std::optional<Internet> internet;
  std::vector<Policy> policies;
  KeyOrders keys;
  AddressSets address_sets;
  std::optional<FlowLogs> flow_logs;

  const Policy* policy(const std::string& id) const;
  // The VPCs, and the Internet's VNI if there is one.
  std::vector<const Vpc*> routed() const;
  // The peers that have no interface here, each as a VPC that is peered back.
  std::vector<Vpc> remote_vpcs() const;
  bool operator==(const Network&) const = default;
};

// Every host sees its gateway at the same MAC and link-local address, on any port of any DPU.
inline constexpr Mac gateway_mac{{0x02, 0x6e, 0x00, 0x00, 0x00, 0x01}};
inline constexpr Ip6 gateway_link_local{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

inline const std::array default_routes{Prefix(Ip4(), 0), Prefix(Ip6(), 0)};

Mac default_router_mac(Ip4 vtep);

// Generated from schema/dataplane.yaml. A reader checks each field alone; check.h checks how they
// fit together.
Network read_network(const Field& field);
Json write_network(const Network& network);
NatBlock read_nat_block(const Field& field);
Json write_nat_block(const NatBlock& block);

}  // namespace nimbus::config
