#include "config/check.h"

#include <set>

#include "base/text.h"

namespace nimbus::config {
namespace {

class Checker {
 public:
  Checker(const Platform& platform, const Network& network)
      : platform_(platform), network_(network), vtep_(network.vtep) {}

  void check(const Policy& policy, const Field& field) {
    if (!loads_.emplace(policy.id, PolicyLoad::of(policy)).second)
      field.refuse("two policies are known as '{}'; give each its own name or id", policy.id);
    for (const auto& rules : policy.rules)
      for (size_t i = 0; rules && i < rules->size(); ++i)
        if (const std::string& set = (*rules)[i].address_set;
            !set.empty() && !network_.address_sets.contains(set))
          field.refuse("there is no address set '{}'", set);
  }

  void check(const Internet& internet, const Field& field) {
    if (vnis_.contains(internet.vpc.vni))
      field["vni"].refuse("a VPC has VNI {}; give each its own", number(internet.vpc.vni));
    for (const Vpc& vpc : network_.vpcs)
      if (vpc.peer(internet.vpc.vni) != nullptr)
        field["vni"].refuse("a peer of '{}' has this VNI; give each its own", vpc.name);
    std::vector<Prefix> local;
    for (const Interface& link : internet.vpc.interfaces) {
      check_link(link, field["edge"]);
      check_addresses(link, field["edge"], local);
      if (!public_.empty() || !blocks_.empty())
        field["edge"].refuse("an edge translates nothing; give its hosts no public addresses");
    }
    const auto routes = field["routes"].items();
    for (size_t i = 0; i < routes.size(); ++i)
      check_route(internet.vpc.routes[i], routes[i], local);
  }

  void check(const Vpc& vpc, const Field& field) {
    if (!names_.insert(vpc.name).second) field["name"].refuse("two VPCs are named '{}'", vpc.name);
    if (!vnis_.insert(vpc.vni).second)
      field["vni"].refuse("another VPC has VNI {}; give each its own", number(vpc.vni));
    if (vpc.interfaces.empty())
      field["interfaces"].refuse("VPC '{}' has no interfaces; add one or leave the VPC out",
                                 vpc.name);
    check_static_peers(vpc.encryption, field["encryption"]["staticPeers"]);
    check_peers(vpc, field["peers"]);
    std::vector<Prefix> local;
    const auto interfaces = field["interfaces"].items();
    for (size_t i = 0; i < interfaces.size(); ++i) {
      check_link(vpc.interfaces[i], interfaces[i]);
      check_addresses(vpc.interfaces[i], interfaces[i], local);
      check_policies(vpc.interfaces[i], interfaces[i]["policies"]);
      check_shared_addresses(vpc.interfaces[i], interfaces[i]);
      check_public_addresses(vpc.interfaces[i], interfaces[i]);
    }
    const auto routes = field["routes"].items();
    for (size_t i = 0; i < routes.size(); ++i) check_route(vpc.routes[i], routes[i], local);
  }

 private:
  void check_link(const Interface& interface, const Field& field) {
    if (!platform_.host_port(interface.port)) {
      std::vector<std::string> known;
      for (const Port& candidate : platform_.ports)
        if (!candidate.is_uplink()) known.push_back(candidate.name);
      field["port"].refuse("'{}' is not a host port; they are {}", interface.port, join(known));
    }
    const std::string name = interface.link_name();
    if (!links_.insert(name).second || (interface.vlan != 0 && platform_.host_port(name)))
      field["port"].refuse("{} is used twice; give each further VPC on a port a `vlan`", name);
    if (interface.vlan != 0 && platform_.ports.size() + ++vlans_ > max_ports)
      field["vlan"].refuse("the limit is {} ports and VLANs together", max_ports);
    if (interface.vlan != 0 && interface.boots) field["boots"].refuse("no host boots by a VLAN");
  }

  static void check_peers(const Vpc& vpc, const Field& field) {
    std::set<Vni> vnis{vpc.vni};
    for (size_t i = 0; const Field& item : field.items()) {
      const Peer& peer = vpc.peers[i++];
      if (!vnis.insert(peer.vni).second)
        item["vni"].refuse("is that of this VPC or of another of its peers");
      if (peer.encryption < vpc.encryption.mode)
        item["encryption"].refuse("must be at least the VPC's own, {}", name(vpc.encryption.mode));
    }
  }

  static void check_addresses(const Interface& interface, const Field& field,
                              std::vector<Prefix>& local) {
    const auto& addresses = interface.addresses;
    if (addresses.empty()) field["addresses"].refuse("give an IPv4 address, an IPv6 one or both");
    if (addresses.size() == 2 && addresses[0].address.family() == addresses[1].address.family())
      field["addresses"].refuse("give at most one address of each family");
    std::vector<Prefix> prefixes = interface.prefixes();
    for (const SharedAddress& one : interface.shared) prefixes.push_back(Prefix::host(one.address));
    for (const Prefix& prefix : prefixes) {
      for (const Prefix& other : local)
        if (prefix.overlaps(other))
          field.refuse("{} overlaps {} in the same VPC; choose a range outside it", prefix, other);
      local.push_back(prefix);
    }
  }

  // Two senders with one key would repeat each other's nonces.
  void check_static_peers(const Encryption& encryption, const Field& field) {
    std::set<Ip4> vteps;
    for (const auto& [vtep, send, receive] : encryption.static_peers) {
      if (platform_.state_directory.empty())
        field.refuse("need platform.stateDirectory, to keep their sequence numbers");
      if (!vteps.insert(vtep).second) field.refuse("{} is listed twice", vtep);
      if (!static_keys_.insert(send.key).second || !static_keys_.insert(receive.key).second)
        field.refuse("a key for {} is used twice; give each direction its own", vtep);
      if (!static_spis_.emplace(vtep, receive.spi).second)
        field.refuse("SPI {} from {} is used twice", receive.spi, vtep);
    }
  }

  void check_policies(const Interface& interface, const Field& field) const {
    if (!interface.stateful && !interface.policies.empty()) field.refuse("need `stateful: true`");
    if (!interface.stateful && !interface.refuses_new.empty())
      field.refuse("refusesNew needs `stateful: true`");
    PolicyLoad load;
    for (const std::string& id : interface.policies) {
      if (!loads_.contains(id)) field.refuse("there is no policy '{}'", id);
      load += loads_.at(id);
    }
    if (const auto fits = load.check(); !fits) field.refuse("add up to {}", fits.error());
  }

  void check_shared_addresses(const Interface& interface, const Field& field) {
    for (const SharedAddress& shared : interface.shared) {
      if (!interface.stateful && shared != SharedAddress{shared.address, shared.is_public})
        field["shared"].refuse("ports, sources, clientAffinity and draining need `stateful: true`");
      if (shared.is_public && (!interface.stateful || !network_.internet))
        field["shared"].refuse("a public one needs `stateful: true` and `internet`");
      if (shared.is_public) claim(Prefix::host(shared.address), field["shared"]);
    }
  }

  void check_public_addresses(const Interface& interface, const Field& field) {
    if (!interface.nat && !interface.extra_nat.empty()) field["extraNat"].refuse("needs `nat`");
    if (interface.is_nat_draining && interface.extra_nat.empty())
      field["natDraining"].refuse("needs `extraNat`");
    if (!interface.nat && !interface.public_address && interface.public_prefixes.empty()) return;
    if (!interface.stateful || !network_.internet)
      field.refuse("nat, publicAddress and publicPrefixes need `stateful: true` and `internet`");
    if (interface.public_address) {
      if (interface.address(Family::v4) == nullptr)
        field["publicAddress"].refuse("the interface has no IPv4 address for it to stand for");
      claim(Prefix::host(*interface.public_address), field["publicAddress"]);
    }
    for (const Prefix& prefix : interface.public_prefixes) {
      if (std::ranges::count(interface.prefixes(), prefix) == 0)
        field["publicPrefixes"].refuse("{} is not a subnet or block of this interface", prefix);
      claim(prefix, field["publicPrefixes"]);
    }
    if (interface.nat) check_nat_block(*interface.nat, field["nat"]);
    for (size_t i = 0; const Field& extra : field["extraNat"].items())
      check_nat_block(interface.extra_nat[i++], extra);
  }

  void check_nat_block(const NatBlock& block, const Field& field) {
    if (std::ranges::count(blocks_, block.address, &NatBlock::address) == 0)
      claim(Prefix::host(block.address), field["address"]);
    for (const NatBlock& other : blocks_)
      if (other.overlaps(block))
        field["ports"].refuse("overlap {} of another block", other.ports.text());
    blocks_.push_back(block);
  }

  void claim(const Prefix& prefix, const Field& field) {
    for (const Prefix& other : public_)
      if (other.overlaps(prefix)) field.refuse("{} is already in public use here", other);
    public_.push_back(prefix);
  }

  void check_route(const StaticRoute& route, const Field& field,
                   const std::vector<Prefix>& local) const {
    if (route.vtep == vtep_) field["vtep"].refuse("{} is this data plane's own VTEP", vtep_);
    for (const Prefix& own : local)
      if (own.contains(route.prefix))
        field["prefix"].refuse("{} is within {}, which is behind a port here", route.prefix, own);
  }

  const Platform& platform_;
  const Network& network_;
  Ip4 vtep_;
  std::map<std::string, PolicyLoad> loads_;  // By the policy's id.
  std::vector<Prefix> public_;
  std::vector<NatBlock> blocks_;
  std::set<TrafficKey> static_keys_;
  std::set<std::pair<Ip4, uint32_t>> static_spis_;
  std::set<std::string> names_;
  std::set<Vni> vnis_;
  std::set<std::string> links_;
  size_t vlans_ = 0;
};

}  // namespace

Network read_checked_network(const Field& field, const Platform& platform) {
  Network network = read_network(field);
  Checker checker(platform, network);
  const auto policies = field["policies"].items();
  for (size_t i = 0; i < policies.size(); ++i) checker.check(network.policies[i], policies[i]);
  const auto vpcs = field["vpcs"].items();
  for (size_t i = 0; i < vpcs.size(); ++i) checker.check(network.vpcs[i], vpcs[i]);
  if (network.internet) checker.check(*network.internet, field["internet"]);
  return network;
}

}  // namespace nimbus::config
