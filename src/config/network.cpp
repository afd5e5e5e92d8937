#include "config/network.h"

namespace nimbus::config {

std::string Interface::link_name() const {
  return vlan == 0 ? port : fmt::format("{}.{}", port, vlan);
}

const HostAddress* Interface::address(Family family) const {
  for (const HostAddress& host : addresses)
    if (host.address.family() == family) return &host;
  return nullptr;
}

std::vector<NatBlock> Interface::nat_blocks() const {
  std::vector<NatBlock> all = extra_nat;
  if (nat) all.insert(all.begin(), *nat);
  return all;
}

size_t Interface::nat_port_count() const {
  size_t count = 0;
  for (const NatBlock& block : nat_blocks()) count += block.ports.size();
  return count;
}

const NatBlock* Interface::find_nat_block(Ip4 address, uint16_t nat_port) const {
  if (nat && nat->contains(address, nat_port)) return &*nat;
  for (const NatBlock& block : extra_nat)
    if (block.contains(address, nat_port)) return &block;
  return nullptr;
}

bool Interface::owns(const Ip& ip) const {
  const auto in_block = [&](const Prefix& block) { return block.contains(ip); };
  const auto on_segment = [&](const Segment& segment) {
    return segment.subnet.contains(ip) && ip != segment.gateway;
  };
  return is_own_address(ip) || std::ranges::any_of(routed, in_block) ||
         std::ranges::any_of(attached, on_segment) || find_shared(ip) != nullptr;
}

std::vector<Prefix> Interface::prefixes() const {
  std::vector<Prefix> all;
  all.reserve(addresses.size() + routed.size() + attached.size());
  for (const HostAddress& host : addresses) all.push_back(host.subnet);
  for (const Prefix& block : routed) all.push_back(block);
  for (const Segment& segment : attached) all.push_back(segment.subnet);
  return all;
}

std::vector<Prefix> Interface::announced() const {
  std::vector<Prefix> all = prefixes();
  if (public_address) all.push_back(Prefix::host(*public_address));
  for (const SharedAddress& one : shared) all.push_back(Prefix::host(one.address));
  return all;
}

const Peer* Vpc::peer(Vni other) const {
  const auto found = std::ranges::find(peers, other, &Peer::vni);
  return found == peers.end() ? nullptr : &*found;
}

std::vector<Prefix> Vpc::destinations() const {
  std::vector<Prefix> all = prefixes;
  for (const Peer& other : peers) all.insert(all.end(), other.imports.begin(), other.imports.end());
  all.insert(all.end(), connected.begin(), connected.end());
  return all;
}

std::vector<Prefix> Vpc::exposed(const Interface& interface) const {
  std::vector<Prefix> all;
  if (public_services) all = interface.public_prefixes;
  if (public_services && interface.public_address)
    all.push_back(Prefix::host(*interface.public_address));
  for (const SharedAddress& one : interface.shared)
    if (public_services && one.is_public) all.push_back(Prefix::host(one.address));
  for (const NatBlock& block : interface.nat_blocks())
    if (std::ranges::count(all, Prefix::host(block.address)) == 0)
      all.push_back(Prefix::host(block.address));
  return all;
}

const Policy* Network::policy(const std::string& id) const {
  const auto found = std::ranges::find(policies, id, &Policy::id);
  return found == policies.end() ? nullptr : &*found;
}

std::vector<const Vpc*> Network::routed() const {
  std::vector<const Vpc*> all;
  for (const Vpc& vpc : vpcs) all.push_back(&vpc);
  if (internet) all.push_back(&internet->vpc);
  return all;
}

std::vector<Vpc> Network::remote_vpcs() const {
  std::vector<Vpc> remote;
  for (const Vpc& own : vpcs) {
    for (const Peer& peer : own.peers) {
      if (std::ranges::count(vpcs, peer.vni, &Vpc::vni) > 0) continue;
      auto vpc = std::ranges::find(remote, peer.vni, &Vpc::vni);
      if (vpc == remote.end())
        vpc = remote.insert(vpc, {.name = peer.name,
                                  .vni = peer.vni,
                                  .mtu = peer.mtu,
                                  .members = peer.members,
                                  .encryption = {.id = peer.id},
                                  .host_announced = peer.host_announced});
      vpc->mtu = std::min(vpc->mtu, peer.mtu);
      vpc->prefixes.insert(vpc->prefixes.end(), peer.imports.begin(), peer.imports.end());
      vpc->peers.push_back({own.name, own.encryption.id, own.vni, peer.mtu, peer.encryption,
                            peer.exports, peer.imports});
    }
  }
  return remote;
}

Mac default_router_mac(Ip4 vtep) {
  return {{0x02, 0x6e, vtep.bytes[0], vtep.bytes[1], vtep.bytes[2], vtep.bytes[3]}};
}

}  // namespace nimbus::config
