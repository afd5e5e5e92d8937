// What a data plane enforces: one declarative value, which replaces the last whole or not at all.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "net/address.h"

namespace nimbus::config {

inline constexpr unsigned largest_mtu = 9000;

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

struct Interface {
  std::string port;
  Mac mac;
  bool primary = true;                 // Gets the default route and DNS.
  std::vector<HostAddress> addresses;  // At most one of each family.
  std::vector<Prefix> routed;
  std::vector<Segment> attached;

  const HostAddress* address(Family family) const;
  // Everything that lives behind this interface, and so is announced for it.
  std::vector<Prefix> prefixes() const;
  bool operator==(const Interface&) const = default;
};

// Another VTEP in the VPC, and the prefixes that it may announce and send from.
struct Member {
  Ip4 vtep;
  std::vector<Prefix> prefixes;

  bool operator==(const Member&) const = default;
};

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

  bool operator==(const Vpc&) const = default;
};

// The iBGP session with the routing daemon on the same DPU.
struct Evpn {
  uint32_t asn = 0;
  uint16_t route_target_asn = 0;  // The same across the fabric, whatever each DPU's own AS.
  Ip4 peer{{169, 254, 179, 1}};
  uint16_t port = 179;
  Ip4 source{{127, 0, 0, 2}};

  bool operator==(const Evpn&) const = default;
};

struct Network {
  std::string version;  // Opaque; reported back once this value is in force.
  Ip4 vtep;
  Mac router_mac;
  std::optional<Evpn> evpn;
  std::vector<Vpc> vpcs;

  bool operator==(const Network&) const = default;
};

// Every host sees its gateway at the same MAC and link-local address, on any port of any DPU.
inline constexpr Mac gateway_mac{{0x02, 0x6e, 0x00, 0x00, 0x00, 0x01}};
inline constexpr Ip6 gateway_link_local{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

Mac default_router_mac(Ip4 vtep);

// These check each field alone; check.h checks how they fit together.
Dns read_dns(const Field& field);
Member read_member(const Field& field);
Vpc read_vpc(const Field& field);
Network read_network(const Field& field);

Json to_json(const Member& member);
Json to_json(const Vpc& vpc);
Json to_json(const Network& network);

}  // namespace nimbus::config
