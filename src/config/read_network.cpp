// Reads a Network, and checks each field alone.
#include "config/network.h"

#include "base/text.h"

namespace nimbus::config {
namespace {

// Their routes fit in one DHCP reply.
constexpr size_t max_address_space = limits::max_vpc_prefixes + limits::max_public_prefixes;
constexpr size_t max_members = 65'536;
constexpr size_t max_listed_nat_holders =
    limits::max_host_ports * limits::max_nat_blocks * limits::max_nat_holders;
constexpr size_t max_static_routes = 200'000;

Mac read_unicast_mac(const Field& field) {
  const auto mac = field.as<Mac>();
  if (!mac.is_unicast()) field.refuse("{} is not a unicast MAC address", mac);
  return mac;
}

Ip4 read_unicast(const Field& field) {
  const auto address = field.as<Ip4>();
  if (address == Ip4{} || address.is_multicast_or_broadcast())
    field.refuse("{} is not a unicast address", address);
  return address;
}

Ip read_address_in(const Field& field, const Prefix& subnet) {
  const auto address = field.as<Ip>();
  if (!subnet.contains(address)) field.refuse("{} is outside the subnet {}", address, subnet);
  return address;
}

std::string read_domain(const Field& field) {
  std::string domain = field.text();
  if (domain.ends_with('.')) domain.pop_back();
  const auto is_label = [](const std::string& label) {
    return is_word(label, "-_") && label.size() <= 63;
  };
  if (domain.size() > 253 || !std::ranges::all_of(split(domain, '.'), is_label))
    field.refuse("'{}' is not a domain name such as example.com", field.text());
  return domain;
}

HostAddress read_host_address(const Field& field) {
  field.allow_only({"address", "subnet", "gateway"});
  const auto subnet = field["subnet"].as<Prefix>();
  const HostAddress host{read_address_in(field["address"], subnet), subnet,
                         read_address_in(field["gateway"], subnet)};
  if (host.address == host.gateway) field["gateway"].refuse("must differ from the host's address");
  return host;
}

Segment read_segment(const Field& field) {
  field.allow_only({"subnet", "gateway"});
  const auto subnet = field["subnet"].as<Prefix>();
  return {subnet, read_address_in(field["gateway"], subnet)};
}

Direction read_direction(const Field& field) {
  constexpr std::array<std::string_view, 2> names{name(directions[0]), name(directions[1])};
  return field.one_of<Direction>(names);
}

NatBlock read_nat_block(const Field& field) {
  field.allow_only({"address", "ports"});
  return {read_unicast(field["address"]), field["ports"].as<PortRange>()};
}

Interface read_interface(const Field& field) {
  field.allow_only({"port", "mac", "primary", "addresses", "routed", "attached", "id", "stateful",
                    "policies", "nat", "publicAddress", "publicPrefixes", "shared", "boots",
                    "refusesNew", "extraNat", "natDraining", "backends"});
  Interface interface;
  interface.port = field["port"].text();
  interface.mac = read_unicast_mac(field["mac"]);
  interface.primary = field["primary"].value_or(true);
  interface.addresses = field["addresses"].each(read_host_address, 2);
  interface.routed = field["routed"].list<Prefix>(limits::max_blocks);
  interface.attached = field["attached"].each(read_segment, limits::max_blocks);
  interface.boots = field["boots"].value_or(false);
  interface.id = field["id"].text_or_empty();
  interface.stateful = field["stateful"].value_or(true);
  interface.policies = field["policies"].list<std::string>(limits::max_policies);
  if (field["nat"]) interface.nat = read_nat_block(field["nat"]);
  interface.extra_nat = field["extraNat"].each(read_nat_block, limits::max_nat_blocks - 1);
  interface.is_nat_draining = field["natDraining"].value_or(false);
  if (field["publicAddress"]) interface.public_address = read_unicast(field["publicAddress"]);
  interface.public_prefixes = field["publicPrefixes"].list<Prefix>(limits::max_blocks);
  interface.shared = field["shared"].each(read_shared_address, limits::max_shared_addresses);
  interface.backends = read_backends(field["backends"]);
  interface.refuses_new = field["refusesNew"].each(read_direction, directions.size());
  return interface;
}

StaticRoute read_static_route(const Field& field) {
  field.allow_only({"prefix", "vtep", "routerMac"});
  const Ip4 vtep = read_unicast(field["vtep"]);
  return {field["prefix"].as<Prefix>(), vtep,
          field["routerMac"] ? read_unicast_mac(field["routerMac"]) : default_router_mac(vtep)};
}

Member read_member(const Field& field) {
  field.allow_only({"vtep", "prefixes", "publicKeys"});
  return {read_unicast(field["vtep"]), field["prefixes"].list<Prefix>(limits::max_member_prefixes),
          field["publicKeys"].list<PublicKey>(limits::max_public_keys)};
}

// What a VPC and the Internet's VNI have in common.
Vpc read_routing(const Field& field) {
  Vpc vpc;
  vpc.vni = Vni{field["vni"].in_range(1U, largest_vni)};
  if (field["mtu"]) vpc.mtu = field["mtu"].in_range(limits::min_mtu, limits::max_mtu);
  vpc.prefixes = field["prefixes"].list<Prefix>(max_address_space);
  vpc.members = field["members"].each(read_member, max_members);
  vpc.routes = field["routes"].each(read_static_route, max_static_routes);
  return vpc;
}

Evpn read_evpn(const Field& field) {
  field.allow_only({"asn", "routeTargetAsn", "peer", "port", "source"});
  Evpn evpn;
  evpn.asn = field["asn"].in_range<uint32_t>(1, UINT32_MAX - 1);
  evpn.route_target_asn = field["routeTargetAsn"].in_range<uint16_t>(1, UINT16_MAX);
  evpn.peer = field["peer"].value_or(evpn.peer);
  if (field["port"]) evpn.port = field["port"].in_range<uint16_t>(1, UINT16_MAX);
  evpn.source = field["source"].value_or(evpn.source);
  return evpn;
}

Dns read_dns(const Field& field) {
  field.allow_only({"servers", "searchDomains"});
  Dns dns;
  dns.servers = field["servers"].list<Ip>(limits::max_dns_servers);
  dns.search_domains = field["searchDomains"].each(read_domain, limits::max_search_domains);
  if (join(dns.search_domains, "").size() > limits::max_search_bytes)
    field["searchDomains"].refuse("the limit is {} characters in all", limits::max_search_bytes);
  return dns;
}

NatHolder read_nat_holder(const Field& field) {
  field.allow_only({"vtep", "address", "ports"});
  return {read_unicast(field["vtep"]),
          {read_unicast(field["address"]), field["ports"].as<PortRange>()}};
}

Interface read_edge_link(const Field& field) {
  field.allow_only({"port", "mac", "addresses"});
  Interface link = read_interface(field);
  link.primary = link.stateful = false;
  return link;
}

Vpc read_vpc(const Field& field) {
  field.allow_only({"name", "vni", "mtu", "leaseSeconds", "dns", "prefixes", "interfaces",
                    "members", "routes", "publicAccess", "publicServices", "services",
                    "encryption"});
  const std::string name = field["name"].text();
  Vpc vpc = read_routing(field);
  vpc.name = name;
  if (field["leaseSeconds"])
    vpc.lease_seconds =
        field["leaseSeconds"].in_range(limits::min_lease_seconds, limits::max_lease_seconds);
  vpc.dns = read_dns(field["dns"]);
  vpc.interfaces = field["interfaces"].each(read_interface);
  vpc.public_access = field["publicAccess"].value_or(true);
  vpc.public_services = field["publicServices"].value_or(true);
  vpc.services = read_services(field["services"]);
  vpc.encryption = read_encryption(field["encryption"]);
  return vpc;
}

Internet read_internet(const Field& field) {
  field.allow_only({"vni", "mtu", "prefixes", "members", "routes", "natHolders", "edge"});
  Internet internet{.vpc = read_routing(field)};
  internet.vpc.name = "internet";
  if (field["edge"]) internet.vpc.interfaces = {read_edge_link(field["edge"])};
  internet.nat_holders = field["natHolders"].each(read_nat_holder, max_listed_nat_holders);
  return internet;
}

}  // namespace

Network read_network(const Field& field) {
  field.allow_only(
      {"version", "vtep", "routerMac", "evpn", "vpcs", "internet", "policies", "keys"});
  Network network;
  network.version = field["version"].text_or_empty();
  network.vtep = read_unicast(field["vtep"]);
  network.router_mac =
      field["routerMac"] ? read_unicast_mac(field["routerMac"]) : default_router_mac(network.vtep);
  if (field["evpn"]) network.evpn = read_evpn(field["evpn"]);
  network.vpcs = field["vpcs"].each(read_vpc);
  if (field["internet"]) network.internet = read_internet(field["internet"]);
  network.policies = field["policies"].each(read_policy);
  network.keys = read_key_orders(field["keys"]);
  return network;
}

}  // namespace nimbus::config
