#include "config/network.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::config {
namespace {

constexpr size_t most_vpc_prefixes = 128;  // So that their routes fit in one DHCP reply.
constexpr size_t most_search_bytes = 512;
constexpr size_t most_blocks = 64;
constexpr size_t most_members = 65'536;
constexpr size_t most_static_routes = 200'000;

Mac read_unicast_mac(const Field& field) {
  const auto mac = field.as<Mac>();
  if (!mac.is_unicast()) field.refuse("{} is not a unicast MAC address", mac);
  return mac;
}

Ip4 read_vtep(const Field& field) {
  const auto vtep = field.as<Ip4>();
  if (vtep == Ip4{} || vtep.is_multicast_or_broadcast())
    field.refuse("{} is not a unicast address", vtep);
  return vtep;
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

Interface read_interface(const Field& field) {
  field.allow_only({"port", "mac", "primary", "addresses", "routed", "attached"});
  Interface interface;
  interface.port = field["port"].text();
  interface.mac = read_unicast_mac(field["mac"]);
  interface.primary = field["primary"].value_or(true);
  interface.addresses = field["addresses"].each(read_host_address, 2);
  interface.routed = field["routed"].list<Prefix>(most_blocks);
  interface.attached = field["attached"].each(read_segment, most_blocks);
  return interface;
}

StaticRoute read_static_route(const Field& field) {
  field.allow_only({"prefix", "vtep", "routerMac"});
  const Ip4 vtep = read_vtep(field["vtep"]);
  return {field["prefix"].as<Prefix>(), vtep,
          field["routerMac"] ? read_unicast_mac(field["routerMac"]) : default_router_mac(vtep)};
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

Json to_json(const Interface& interface) {
  const auto address = [](const HostAddress& host) {
    return Json{{"address", host.address}, {"subnet", host.subnet}, {"gateway", host.gateway}};
  };
  const auto segment = [](const Segment& attached) {
    return Json{{"subnet", attached.subnet}, {"gateway", attached.gateway}};
  };
  return {{"port", interface.port},       {"mac", interface.mac},
          {"primary", interface.primary}, {"addresses", json_list(interface.addresses, address)},
          {"routed", interface.routed},   {"attached", json_list(interface.attached, segment)}};
}

Json to_json(const StaticRoute& route) {
  return {{"prefix", route.prefix}, {"vtep", route.vtep}, {"routerMac", route.router_mac}};
}

Json to_json(const Evpn& evpn) {
  return {{"asn", evpn.asn},
          {"routeTargetAsn", evpn.route_target_asn},
          {"peer", evpn.peer},
          {"port", evpn.port},
          {"source", evpn.source}};
}

}  // namespace

const HostAddress* Interface::address(Family family) const {
  for (const HostAddress& host : addresses)
    if (host.address.family() == family) return &host;
  return nullptr;
}

std::vector<Prefix> Interface::prefixes() const {
  std::vector<Prefix> all;
  all.reserve(addresses.size() + routed.size() + attached.size());
  for (const HostAddress& host : addresses) all.push_back(host.subnet);
  for (const Prefix& block : routed) all.push_back(block);
  for (const Segment& segment : attached) all.push_back(segment.subnet);
  return all;
}

Mac default_router_mac(Ip4 vtep) {
  return {{0x02, 0x6e, vtep.bytes[0], vtep.bytes[1], vtep.bytes[2], vtep.bytes[3]}};
}

Dns read_dns(const Field& field) {
  field.allow_only({"servers", "searchDomains"});
  Dns dns;
  dns.servers = field["servers"].list<Ip>(8);
  dns.search_domains = field["searchDomains"].each(read_domain, 8);
  if (join(dns.search_domains, "").size() > most_search_bytes)
    field["searchDomains"].refuse("the limit is {} characters in all", most_search_bytes);
  return dns;
}

Member read_member(const Field& field) {
  field.allow_only({"vtep", "prefixes"});
  return {read_vtep(field["vtep"]), field["prefixes"].list<Prefix>(1024)};
}

Vpc read_vpc(const Field& field) {
  field.allow_only(
      {"name", "vni", "mtu", "leaseSeconds", "dns", "prefixes", "interfaces", "members", "routes"});
  Vpc vpc;
  vpc.name = field["name"].text();
  vpc.vni = Vni{field["vni"].in_range(1U, largest_vni)};
  if (field["mtu"]) vpc.mtu = field["mtu"].in_range(1280U, largest_mtu);
  if (field["leaseSeconds"]) vpc.lease_seconds = field["leaseSeconds"].in_range(20U, 31'536'000U);
  vpc.dns = read_dns(field["dns"]);
  vpc.prefixes = field["prefixes"].list<Prefix>(most_vpc_prefixes);
  vpc.interfaces = field["interfaces"].each(read_interface);
  vpc.members = field["members"].each(read_member, most_members);
  vpc.routes = field["routes"].each(read_static_route, most_static_routes);
  return vpc;
}

Network read_network(const Field& field) {
  field.allow_only({"version", "vtep", "routerMac", "evpn", "vpcs"});
  Network network;
  network.version = field["version"].text_or_empty();
  network.vtep = read_vtep(field["vtep"]);
  network.router_mac =
      field["routerMac"] ? read_unicast_mac(field["routerMac"]) : default_router_mac(network.vtep);
  if (field["evpn"]) network.evpn = read_evpn(field["evpn"]);
  network.vpcs = field["vpcs"].each(read_vpc);
  return network;
}

Json to_json(const Member& member) {
  return {{"vtep", member.vtep}, {"prefixes", member.prefixes}};
}

Json to_json(const Vpc& vpc) {
  Json json{{"name", vpc.name},
            {"vni", number(vpc.vni)},
            {"mtu", vpc.mtu},
            {"leaseSeconds", vpc.lease_seconds},
            {"dns", {{"servers", vpc.dns.servers}, {"searchDomains", vpc.dns.search_domains}}},
            {"prefixes", vpc.prefixes},
            {"interfaces", Json::array()}};
  for (const Interface& interface : vpc.interfaces)
    json["interfaces"].push_back(to_json(interface));
  for (const Member& member : vpc.members) json["members"].push_back(to_json(member));
  for (const StaticRoute& route : vpc.routes) json["routes"].push_back(to_json(route));
  return json;
}

Json to_json(const Network& network) {
  Json json{{"version", network.version},
            {"vtep", network.vtep},
            {"routerMac", network.router_mac},
            {"vpcs", json_list(network.vpcs, [](const Vpc& vpc) { return to_json(vpc); })}};
  if (network.evpn) json["evpn"] = to_json(*network.evpn);
  return json;
}

}  // namespace nimbus::config
