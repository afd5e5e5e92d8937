// Writes a Network as the JSON that read_network.cpp reads.
#include "base/json.h"
#include "config/network.h"

namespace nimbus::config {
namespace {

Json block_to_json(const NatBlock& block) {
  return {{"address", block.address}, {"ports", block.ports}};
}

Json link_to_json(const Interface& interface) {
  const auto address = [](const HostAddress& host) {
    return Json{{"address", host.address}, {"subnet", host.subnet}, {"gateway", host.gateway}};
  };
  return {{"port", interface.port},
          {"mac", interface.mac},
          {"addresses", json_list(interface.addresses, address)}};
}

Json interface_to_json(const Interface& interface) {
  const auto segment = [](const Segment& attached) {
    return Json{{"subnet", attached.subnet}, {"gateway", attached.gateway}};
  };
  Json json = link_to_json(interface);
  json.update({{"primary", interface.primary},
               {"routed", interface.routed},
               {"attached", json_list(interface.attached, segment)},
               {"id", interface.id},
               {"stateful", interface.stateful},
               {"policies", interface.policies},
               {"publicPrefixes", interface.public_prefixes}});
  if (interface.boots) json["boots"] = true;
  for (const Direction direction : interface.refuses_new)
    json["refusesNew"].push_back(name(direction));
  if (interface.nat) json["nat"] = block_to_json(*interface.nat);
  for (const NatBlock& block : interface.extra_nat)
    json["extraNat"].push_back(block_to_json(block));
  if (interface.is_nat_draining) json["natDraining"] = true;
  if (interface.public_address) json["publicAddress"] = *interface.public_address;
  for (const SharedAddress& shared : interface.shared) json["shared"].push_back(to_json(shared));
  if (interface.backends != Backends()) json["backends"] = to_json(interface.backends);
  return json;
}

Json member_to_json(const Member& member) {
  Json json{{"vtep", member.vtep}, {"prefixes", member.prefixes}};
  if (!member.public_keys.empty()) json["publicKeys"] = member.public_keys;
  return json;
}

Json routing_to_json(const Vpc& vpc) {
  Json json{{"vni", number(vpc.vni)}, {"mtu", vpc.mtu}, {"prefixes", vpc.prefixes}};
  for (const Member& member : vpc.members) json["members"].push_back(member_to_json(member));
  for (const auto& [prefix, vtep, router_mac] : vpc.routes)
    json["routes"].push_back({{"prefix", prefix}, {"vtep", vtep}, {"routerMac", router_mac}});
  return json;
}

Json evpn_to_json(const Evpn& evpn) {
  return {{"asn", evpn.asn},
          {"routeTargetAsn", evpn.route_target_asn},
          {"peer", evpn.peer},
          {"port", evpn.port},
          {"source", evpn.source}};
}

Json holder_to_json(const NatHolder& holder) {
  Json json = block_to_json(holder.block);
  json["vtep"] = holder.vtep;
  return json;
}

Json vpc_to_json(const Vpc& vpc) {
  Json json = routing_to_json(vpc);
  json.update({{"name", vpc.name},
               {"leaseSeconds", vpc.lease_seconds},
               {"dns", {{"servers", vpc.dns.servers}, {"searchDomains", vpc.dns.search_domains}}},
               {"interfaces", json_list(vpc.interfaces, interface_to_json)},
               {"publicAccess", vpc.public_access},
               {"publicServices", vpc.public_services}});
  if (vpc.encryption != Encryption()) json["encryption"] = to_json(vpc.encryption);
  for (const Service& service : vpc.services) json["services"].push_back(to_json(service));
  return json;
}

Json internet_to_json(const Internet& internet) {
  Json json = routing_to_json(internet.vpc);
  for (const NatHolder& holder : internet.nat_holders)
    json["natHolders"].push_back(holder_to_json(holder));
  if (internet.is_edge()) json["edge"] = link_to_json(internet.vpc.interfaces.front());
  return json;
}

}  // namespace

Json to_json(const Network& network) {
  Json json{{"version", network.version},
            {"vtep", network.vtep},
            {"routerMac", network.router_mac},
            {"vpcs", json_list(network.vpcs, vpc_to_json)}};
  if (network.evpn) json["evpn"] = evpn_to_json(*network.evpn);
  if (network.keys != KeyOrders()) json["keys"] = to_json(network.keys);
  if (network.internet) json["internet"] = internet_to_json(*network.internet);
  for (const Policy& policy : network.policies) json["policies"].push_back(to_json(policy));
  return json;
}

}  // namespace nimbus::config
