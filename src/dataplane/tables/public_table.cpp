#include "dataplane/tables/public_table.h"

namespace nimbus::dataplane {
namespace {

using Kind = NextHop::Kind;

void add_other_holders(NatAddress& shared, Ip4 address, const config::Network& network,
                       const std::vector<evpn::Route>& learnt) {
  std::map<Ip, Mac> announcing;
  for (const evpn::Route& route : learnt)
    if (route.key.prefix == Prefix::host(address) && route.path.router_mac)
      announcing[route.path.vtep] = *route.path.router_mac;

  for (const auto& [vtep, block] : network.internet->nat_holders) {
    if (block.address != address || vtep == network.vtep) continue;
    const Mac mac = announcing.contains(vtep) ? announcing[vtep] : config::default_router_mac(vtep);
    shared.holders[vtep] = {.kind = Kind::tunnel, .tunnels = {{vtep, mac}}};
    shared.blocks.push_back({block.ports, shared.holders[vtep]});
  }
  for (const auto& [vtep, hop] : shared.holders)
    if (vtep == network.vtep || !network.evpn || announcing.contains(vtep))
      shared.answering.push_back(vtep);
}

}  // namespace

PublicTable::PublicTable(const config::Network& network, const PortIds& ports,
                         const std::vector<evpn::Route>& learnt) {
  for (const config::Vpc& vpc : network.vpcs) {
    for (const config::Interface& interface : vpc.interfaces) {
      const PortId port = ports.of(interface);
      for (const Prefix& prefix : vpc.exposed(interface))
        listing[prefix] = {
            prefix.first() == interface.public_address ? Kind::one_to_one : Kind::exposed, port};
      for (const config::NatBlock& block : interface.nat_blocks()) {
        listing[Prefix::host(block.address)] = {Kind::nat};
        NatAddress& shared = nat[block.address];
        shared.holders[network.vtep] = {Kind::nat};
        shared.blocks.push_back({block.ports, {Kind::nat, port}});
      }
    }
  }
  for (auto& [address, shared] : nat) add_other_holders(shared, address, network, learnt);
  routes = PrefixTable(listing);
}

}  // namespace nimbus::dataplane
